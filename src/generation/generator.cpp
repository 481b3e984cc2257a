#include <wgops/generator.hpp>

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "generation/decoder.hpp"
#include "generation/sampler.hpp"
#include "runtime/context.hpp"

namespace wgops {
namespace {

/// A cache in place has a plan of its own for so many keys, over which attention takes one dispatch less.
constexpr std::int64_t kShortKeys = 1024;

}  // namespace

class Generator::State {
 public:
  State(const Device& device, Graph graph, const GeneratorOptions& options)
      : device_(device),
        chunk_(options.chunk),
        decoder_(std::move(graph), options.capacity),
        model_(device, std::exchange(decoder_.graph, {}),
               {.on_progress = options.on_progress, .reduced_precision = options.reduced_precision}),
        logits_(device.empty(decoder_.logits)),
        token_(device.empty({DType::int64, {1, 1}})),
        length_(device.empty({DType::int64, {1}})),
        sampler_(logits_) {
    if (chunk_ < 1) fail("chunk is {}, but must be 1 or more", chunk_);
    for (std::size_t side = 0; side < (decoder_.in_place ? 1 : 2); ++side) {
      for (const auto& [name, spec] : decoder_.caches)
        caches_.at(side).push_back(
            device.call("ConstantOfShape", {},
                        {{"input", spec.shape}, {"dtype", std::string(dtype_name(spec.dtype))}})[0]);
    }
    tokens.reserve(capacity());
  }

  std::int64_t capacity() const { return decoder_.capacity; }

  void append(std::span<const std::int64_t> more) {
    check_room(std::ssize(more));
    for (const std::int64_t token : more) {
      if (token < 0 || token >= logits_.shape()[0])
        fail("token {} is not in the vocabulary of {}", token, logits_.shape()[0]);
    }
    tokens.insert(tokens.end(), more.begin(), more.end());
  }

  const Tensor& pick(const Sampling& sampling) {
    check_room(1);
    catch_up();
    // Now, so that no later token waits for a plan or a shader.
    if (steps_.empty()) prepare_steps();
    return sampler_.pick(sampling, std::ssize(tokens));
  }

  Tensor logits() {
    catch_up();
    return device_.call("Cast", {logits_}, {{"to", "float32"}})[0];
  }

  void truncate(std::int64_t length) {
    if (length < 0 || length > std::ssize(tokens))
      fail("length is {}, but there are {} tokens", length, tokens.size());
    tokens.resize(length);
    if (length >= cached_) return;
    // The last is read again, for its logits. A cache that is not in place may have lost its first row.
    const std::int64_t kept =
        !decoder_.in_place && cached_ == capacity() ? 0 : std::max<std::int64_t>(length - 1, 0);
    const std::int64_t dropped = cached_ - kept;
    cached_ = kept;
    if (decoder_.in_place || kept == 0) return;
    for (std::size_t i = 0; i < caches_[0].size(); ++i)
      device_.call("Pad", {caches_.at(side_)[i]}, {{"pads", Ints{dropped, -dropped}}, {"axes", Ints{2}}},
                   {.outputs = {caches_.at(1 - side_)[i]}});
    side_ = 1 - side_;
  }

  std::vector<std::int64_t> tokens;

 private:
  /// A run for one token.
  struct Step {
    std::size_t side;
    std::int64_t rows;
    Prepared call;
  };

  void check_room(std::int64_t count) const {
    if (std::ssize(tokens) + count > capacity())
      fail(
          "{} more tokens do not fit: the cache holds {} of its capacity of {}. Truncate it, or give a "
          "larger capacity",
          count, tokens.size(), capacity());
  }

  std::size_t other(std::size_t side) const { return decoder_.in_place ? side : 1 - side; }

  NamedTensors inputs(const Tensor& ids, std::size_t side) const {
    NamedTensors all{{generation::kTokens, ids}, {generation::kLength, length_}};
    for (std::size_t i = 0; i < decoder_.caches.size(); ++i)
      all.emplace(decoder_.caches[i].first, caches_.at(side)[i]);
    return all;
  }

  CallOptions outputs(std::size_t side) const {
    CallOptions options{.outputs = caches_.at(other(side))};
    options.outputs.insert(options.outputs.begin(), logits_);
    return options;
  }

  void prepare_steps() {
    // A prepared call would keep the first value of any other input that the host reads.
    if (!decoder_.masks_spare_rows || model_.host_inputs() != std::vector{generation::kRows}) return;
    const auto add = [&](std::size_t side, std::int64_t rows) {
      steps_.push_back(
          {side, rows, model_.prepare(inputs(token_, side), {{generation::kRows, rows}}, outputs(side))});
    };
    if (decoder_.in_place && capacity() > kShortKeys) add(0, kShortKeys - 1);
    add(0, capacity() - 1);
    if (!decoder_.in_place) add(1, capacity() - 1);
  }

  /// Runs the model over the tokens that the caches lack.
  void catch_up() {
    if (tokens.empty()) fail("there are no tokens yet: give a prompt");
    while (cached_ < std::ssize(tokens)) {
      const std::int64_t count = std::min(chunk_, std::ssize(tokens) - cached_);
      const std::span<const std::int64_t> ids = std::span(tokens).subspan(cached_, count);
      length_.write(std::as_bytes(std::span(&cached_, 1)));
      const auto step = std::ranges::find_if(
          steps_, [&](const Step& own) { return own.side == side_ && own.rows >= cached_; });
      if (count == 1 && step != steps_.end()) {
        token_.write(std::as_bytes(ids));
        step->call.run();
      } else {
        NamedTensors all = inputs(device_.upload(ids, {1, count}), side_);
        Attributes values;
        if (std::ranges::count(model_.host_inputs(), generation::kRows) > 0) {
          values.emplace(generation::kRows, cached_);
        } else {
          all.emplace(generation::kRows, length_);
        }
        model_.run(all, values, outputs(side_));
      }
      cached_ += count;
      side_ = other(side_);
    }
  }

  Device device_;
  std::int64_t chunk_;
  generation::Decoder decoder_;
  Model model_;
  Tensor logits_, token_, length_;
  generation::Sampler sampler_;
  std::array<std::vector<Tensor>, 2>
      caches_;  ///< unless they are in place, a run reads one side and writes the other
  std::size_t side_ = 0;
  std::int64_t cached_ = 0;  ///< how many of the tokens they hold
  std::vector<Step> steps_;
};

Generator::Generator(const Device& device, Graph decoder, const GeneratorOptions& options)
    : state_(std::make_unique<State>(device, std::move(decoder), options)) {}
Generator::Generator(Generator&& other) noexcept = default;
Generator& Generator::operator=(Generator&& other) noexcept = default;
Generator::~Generator() = default;

std::vector<std::int64_t> Generator::generate(std::span<const std::int64_t> prompt,
                                              const GenerateOptions& options,
                                              const std::function<bool(std::int64_t)>& on_token) {
  if (options.max_tokens < 0) fail("max_tokens is {}, but must be 0 or more", options.max_tokens);
  append(prompt);
  std::vector<std::int64_t> picked;
  while (std::ssize(picked) < options.max_tokens) {
    const std::int64_t token = next(options.sampling);
    if (std::ranges::count(options.end_tokens, token) > 0) break;
    picked.push_back(token);
    if (on_token && !on_token(token)) break;
  }
  return picked;
}

Tensor runtime::Access::pick(Generator& generator, const Sampling& sampling) {
  return generator.state_->pick(sampling);
}
Tensor runtime::Access::logits(Generator& generator) { return generator.state_->logits(); }

void Generator::append(std::span<const std::int64_t> tokens) { state_->append(tokens); }
std::int64_t Generator::next(const Sampling& sampling) {
  return state_->tokens.emplace_back(state_->pick(sampling).download<std::int64_t>()[0]);
}
std::vector<float> Generator::logits() { return state_->logits().download<float>(); }
void Generator::truncate(std::int64_t length) { state_->truncate(length); }
const std::vector<std::int64_t>& Generator::tokens() const { return state_->tokens; }
std::int64_t Generator::capacity() const { return state_->capacity(); }

}  // namespace wgops
