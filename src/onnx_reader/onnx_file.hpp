#pragma once

#include <wgops/model.hpp>

#include <filesystem>
#include <memory>
#include <set>
#include <span>

namespace wgops::io {

struct Message;

/// A model that was parsed, and whose weights have yet to be read. Errors name the file.
class OnnxFile {
 public:
  explicit OnnxFile(const std::filesystem::path& file);
  /// It borrows the bytes.
  explicit OnnxFile(std::span<const std::byte> bytes);
  /// Of a ModelProto.
  OnnxFile(std::string name, std::shared_ptr<const Message> message);
  OnnxFile(OnnxFile&&) noexcept;
  ~OnnxFile();

  /// Its constants have no data.
  const Graph& outline() const;
  ModelInfo describe() const;
  const std::set<std::string>& external_files() const;
  /// Its producer, version, descriptions and `metadata_props`, under ONNX Runtime's names.
  std::string metadata_json() const;
  /// Throws Unsupported, listing them all, if the outputs need operators that wgops lacks.
  Graph read(const ModelOptions& options) &&;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

inline constexpr std::string_view kOnnxModel = "an ONNX model";
inline constexpr std::string_view kNameOfBytes = "the model's bytes";

}  // namespace wgops::io
