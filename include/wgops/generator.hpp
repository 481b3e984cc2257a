#pragma once

#include <wgops/model.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace wgops {

struct GeneratorOptions {
  /// The most tokens of a conversation. 0: 4096, or as many as the model has positions for if those are
  /// fewer.
  std::int64_t capacity = 0;
  std::int64_t chunk = 512;  ///< how many tokens of a prompt are read at a time
  OnProgress on_progress = {};
  bool reduced_precision = true;  ///< as in ModelOptions
};

/// How the next token is picked. The three steps apply in this order.
struct Sampling {
  double temperature = 0;                  ///< 0 takes the likeliest token
  std::int64_t top_k = 0;                  ///< keeps so many of the likeliest; 0 keeps all
  double top_p = 1;                        ///< keeps the fewest whose probabilities reach this
  std::optional<std::uint64_t> seed = {};  ///< absent: a random one
};

struct GenerateOptions {
  std::int64_t max_tokens = 256;
  std::vector<std::int64_t> end_tokens = {};
  Sampling sampling = {};
};

/// A language model with the tokens so far. Use it from one thread at a time.
///
/// The decoder has the inputs `input_ids`, `past_key_values.*`, and if it likes `attention_mask` and
/// `position_ids`. Its outputs are `logits` and `present.*`.
class Generator {
 public:
  Generator(const Device& device, Graph decoder, const GeneratorOptions& options = {});
  /// This needs the target `wgops::onnx`.
  static Generator load(const Device& device, const std::filesystem::path& file,
                        const GeneratorOptions& options = {});

  Generator(Generator&& other) noexcept;
  Generator& operator=(Generator&& other) noexcept;
  ~Generator();

  /// Appends the prompt, and then picks tokens until an end token, the count, or `on_token` returns false.
  /// Returns them. An end token joins the tokens so far, but is not returned or passed on.
  std::vector<std::int64_t> generate(std::span<const std::int64_t> prompt,
                                     const GenerateOptions& options = {},
                                     const std::function<bool(std::int64_t)>& on_token = {});

  /// Throws, and appends none, if they do not fit or are not in the vocabulary.
  void append(std::span<const std::int64_t> tokens);
  /// Picks a token, and appends it.
  std::int64_t next(const Sampling& sampling = {});
  /// The score of each token that may come next.
  std::vector<float> logits();

  /// Keeps only the first `length` tokens.
  void truncate(std::int64_t length);
  const std::vector<std::int64_t>& tokens() const;
  std::int64_t capacity() const;

 private:
  friend struct runtime::Access;
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace wgops
