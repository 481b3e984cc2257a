#pragma once

#include <filesystem>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/host_tensor.hpp"

namespace wgops::io {

/// The bytes of a model's file, and of the files of its external data.
class Storage {
 public:
  /// Of external data. Absent for the model's own file.
  using Location = std::optional<std::string>;

  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  /// Throws if there is no such file, or if it may not be read.
  virtual std::uint64_t size(const Location& location) = 0;
  virtual void read(const Location& location, std::uint64_t offset, std::span<std::byte> bytes) = 0;
  /// Null unless such bytes can go to the GPU without being read.
  virtual std::shared_ptr<const runtime::RemoteBytes> remote(const Location& /*location*/,
                                                             std::uint64_t /*offset*/) {
    return nullptr;
  }
};

/// `what` names the kind of file in errors. External data lies beside it.
std::unique_ptr<Storage> file_storage(const std::filesystem::path& file, std::string_view what);
/// It borrows the bytes, and has no external data.
std::unique_ptr<Storage> memory_storage(std::span<const std::byte> bytes);

/// All of it, or else a little more than protobuf's limit.
std::vector<std::byte> read_stream(std::istream& stream);

}  // namespace wgops::io
