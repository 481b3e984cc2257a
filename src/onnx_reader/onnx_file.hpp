#pragma once

#include <wgops/model.hpp>

#include <filesystem>
#include <memory>
#include <span>

namespace wgops::io {

/// A model that was parsed, and whose weights have yet to be read. Errors name the file.
class OnnxFile {
 public:
  explicit OnnxFile(const std::filesystem::path& file);
  explicit OnnxFile(std::span<const std::byte> bytes);
  OnnxFile(OnnxFile&&) noexcept;
  ~OnnxFile();

  /// Its constants have no data.
  const Graph& outline() const;
  ModelInfo describe() const;
  /// Throws Unsupported, listing them all, if the outputs need operators that wgops lacks.
  Graph read(const ModelOptions& options) &&;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wgops::io
