#pragma once

#include <functional>
#include <limits>
#include <unordered_map>

#include "core/task.hpp"
#include "onnx_reader/proto.hpp"
#include "onnx_reader/storage.hpp"

namespace wgops::io {

inline constexpr std::uint64_t kMaxMessageBytes = std::numeric_limits<int>::max();

struct FileRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// A file's message. The `raw_data` of its large tensors is left in the file, to be read once, or never.
struct Message {
  using Read = std::function<Task<>(std::uint64_t offset, std::span<std::byte> bytes)>;

  /// `what` names the kind of file in errors. The storage's own file is fetched by `read`, if that is given.
  static Task<std::unique_ptr<Message>> parse(std::unique_ptr<Storage> storage, const upb_MiniTable* type,
                                              std::string_view what, Read read = {});

  std::unique_ptr<Storage> storage;
  upb::Arena arena = {};
  upb_Message* root = nullptr;
  std::unordered_map<const onnx_TensorProto*, FileRange> raw_data = {};
};

void check_message_size(std::uint64_t bytes);

}  // namespace wgops::io
