#include "onnx_reader/storage.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>

#include "core/fail.hpp"
#include "onnx_reader/external_data.hpp"
#include "onnx_reader/message.hpp"

namespace wgops::io {
namespace {

class FileStorage : public Storage {
 public:
  FileStorage(std::filesystem::path file, std::string_view what) : file_(std::move(file)) {
    std::error_code error;
    if (std::filesystem::is_directory(file_, error)) fail("is a folder, not {}", what);
    own_.open(file_, std::ios::binary);
    if (!own_) fail("cannot read: {}", std::generic_category().message(errno));
    own_size_ = std::filesystem::file_size(file_, error);
    // A pipe can be read only once, and in order.
    if (error) own_size_ = piped_.emplace(read_stream(own_)).size();
  }

  std::uint64_t size(const Location& location) override {
    std::error_code error;
    const std::uint64_t bytes = location ? std::filesystem::file_size(path_of(*location), error) : own_size_;
    return error ? 0 : bytes;
  }

  void read(const Location& location, std::uint64_t offset, std::span<std::byte> bytes) override {
    if (!location && piped_) return memory_storage(*piped_)->read(location, offset, bytes);
    std::ifstream external;
    if (location) external.open(path_of(*location), std::ios::binary);
    std::ifstream& stream = location ? external : own_;
    stream.seekg(static_cast<std::streamoff>(offset));
    if (!stream.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
      fail("cannot read {}", location ? fmt::format("external data {:?}", *location) : "the file");
  }

 private:
  const std::filesystem::path& path_of(const std::string& location) {
    const auto known = paths_.find(location);
    return known != paths_.end() ? known->second : paths_[location] = find_external_data(location, file_);
  }

  std::filesystem::path file_;
  std::ifstream own_;
  std::uint64_t own_size_ = 0;
  std::optional<std::vector<std::byte>> piped_;
  std::map<std::string, std::filesystem::path> paths_;
};

class MemoryStorage : public Storage {
 public:
  explicit MemoryStorage(std::span<const std::byte> bytes) : bytes_(bytes) {}

  std::uint64_t size(const Location& location) override {
    if (location)
      fail("external data {:?} needs the model's folder: load the model from its path, not from bytes",
           *location);
    return bytes_.size();
  }

  void read(const Location& /*location*/, std::uint64_t offset, std::span<std::byte> bytes) override {
    std::ranges::copy(bytes_.subspan(offset, bytes.size()), bytes.begin());
  }

 private:
  std::span<const std::byte> bytes_;
};

}  // namespace

std::unique_ptr<Storage> file_storage(const std::filesystem::path& file, std::string_view what) {
  return std::make_unique<FileStorage>(file, what);
}

std::unique_ptr<Storage> memory_storage(std::span<const std::byte> bytes) {
  return std::make_unique<MemoryStorage>(bytes);
}

std::vector<std::byte> read_stream(std::istream& stream) {
  constexpr std::size_t kBlock = 1 << 20;
  std::vector<std::byte> bytes;
  while (stream && bytes.size() <= kMaxMessageBytes) {
    const std::size_t size = bytes.size();
    bytes.resize(size + kBlock);
    stream.read(reinterpret_cast<char*>(&bytes[size]), kBlock);
    bytes.resize(size + static_cast<std::size_t>(stream.gcount()));
  }
  return bytes;
}

}  // namespace wgops::io
