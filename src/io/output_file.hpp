#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace wgops::io {

/// A file that appears whole or not at all. Bytes go to a temporary file beside it, which `commit` renames,
/// and which the destructor or a terminating signal removes. A device or a pipe is written directly. Errors
/// are InvalidArgument, and name the file.
class OutputFile {
 public:
  /// Fails at once if the file cannot be written, so open it before long work.
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(OutputFile&&) noexcept;
  OutputFile& operator=(OutputFile&&) noexcept;
  ~OutputFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit() { commit_all({this, 1}); }

  /// Replaces no file until all of them are on disk.
  static void commit_all(std::span<OutputFile> files);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Opens, writes and commits.
void write_file(const std::filesystem::path& path, std::string_view text);

}  // namespace wgops::io
