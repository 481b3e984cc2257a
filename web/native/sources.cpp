#include "sources.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "onnx_reader/message.hpp"
#include "onnx_reader/onnx_file.hpp"
#include "runtime/transfer.hpp"

namespace wgops::web {
namespace {

class SourceRange : public runtime::RemoteBytes {
 public:
  SourceRange(std::int64_t source, std::uint64_t offset, SourceUse use)
      : source_(source), offset_(offset), use_(std::move(use)) {}

  void write(WGPUBuffer buffer, std::uint64_t size) const override {
    emit(fmt::format(R"(["copy",{},{},{},{}])", number_of(buffer), source_, offset_, size));
  }

 private:
  std::int64_t source_;
  std::uint64_t offset_;
  SourceUse use_;
};

Task<> fetch(std::int64_t source, std::uint64_t offset, std::span<std::byte> bytes) {
  return emit_and_wait(fmt::format(R"(["fetch",{},{},{}])", source, offset, bytes.size()), bytes);
}

/// The reader cannot wait for bytes. So it runs twice: the first time it gets zeros, and what it asks for is
/// noted.
class SourceStorage : public io::Storage {
 public:
  SourceStorage(std::uint64_t own_size, SourceUse use) : use_(std::move(use)) { files_[{}].size = own_size; }

  std::uint64_t size(const Location& location) override { return file(location).size; }

  void read(const Location& location, std::uint64_t offset, std::span<std::byte> bytes) override {
    std::ranges::copy(file(location).parts[{offset, bytes.size()}], bytes.begin());
  }

  std::shared_ptr<const runtime::RemoteBytes> remote(const Location& location,
                                                     std::uint64_t offset) override {
    return remote_bytes(file(location).source, offset, use_);
  }

  bool lacks_bytes() const { return files_.size() > 1 || !files_.at({}).parts.empty(); }

  Task<> fetch_noted() {
    for (auto& [location, noted] : files_) {
      if (location) {
        co_await emit_and_wait(fmt::format(R"(["open",{},{}])", noted.source, json_string(*location)),
                               std::as_writable_bytes(std::span(&noted.size, 1)));
      }
      for (auto& [range, bytes] : noted.parts) {
        // The second reading refuses what is not there.
        if (range.first > noted.size || range.second > noted.size - range.first) continue;
        bytes.resize(range.second);
        co_await fetch(noted.source, range.first, bytes);
      }
    }
    co_return {};
  }

 private:
  struct File {
    std::int64_t source = 0;
    std::uint64_t size = std::numeric_limits<std::uint64_t>::max();
    std::map<std::pair<std::uint64_t, std::size_t>, std::vector<std::byte>> parts =
        {};  ///< by offset and size
  };

  File& file(const Location& location) {
    return files_.try_emplace(location, File{std::ssize(files_)}).first->second;
  }

  std::map<Location, File> files_;
  SourceUse use_;
};

}  // namespace

std::shared_ptr<const runtime::RemoteBytes> remote_bytes(std::int64_t source, std::uint64_t offset,
                                                         SourceUse use) {
  return std::make_shared<const SourceRange>(source, offset, std::move(use));
}

Task<Graph> read_model(std::string name, std::uint64_t size, ModelOptions options, SourceUse use) {
  auto owned = std::make_unique<SourceStorage>(size, std::move(use));
  SourceStorage& storage = *owned;
  auto parsing = io::Message::parse(std::move(owned), &onnx__ModelProto_msg_init, io::kOnnxModel,
                                    std::bind_front(fetch, 0));
  co_await parsing.finished();
  const std::shared_ptr<const io::Message> message = with_context(name, [&] { return parsing.get(); });
  Graph graph = io::OnnxFile(name, message).read(options);
  if (!storage.lacks_bytes()) co_return graph;
  graph = {};
  co_await storage.fetch_noted();
  co_return io::OnnxFile(name, message).read(options);
}

}  // namespace wgops::web
