#pragma once

#include <cstddef>
#include <filesystem>

namespace wgops::io {

/// While it lives, a signal that ends the process removes the file first. Signals that the program handles or
/// ignores are left alone.
class RemoveOnSignal {
 public:
  explicit RemoveOnSignal(const std::filesystem::path& path);
  RemoveOnSignal(const RemoveOnSignal&) = delete;
  RemoveOnSignal& operator=(const RemoveOnSignal&) = delete;
  ~RemoveOnSignal();

 private:
  std::size_t slot_ = 0;
};

}  // namespace wgops::io
