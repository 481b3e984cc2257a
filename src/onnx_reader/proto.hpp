#pragma once

#include <onnx-ml.upb.h>

#include <memory>
#include <span>
#include <string>
#include <upb/mem/arena.hpp>
#include <vector>

/// ONNX's messages, by upb: protobuf's C runtime. Unlike the C++ one it has no global state, so it can share
/// a process with `onnx` and `torch`, and it is small enough for a browser.
namespace wgops::io {

inline std::string text(upb_StringView view) { return {view.data, view.size}; }

/// A repeated field, as in `items(onnx_GraphProto_node, graph)`.
template <class Item, class Message>
std::span<const Item> items(const Item* (*field)(const Message*, std::size_t*), const Message* message) {
  std::size_t size = 0;
  const Item* first = message != nullptr ? field(message, &size) : nullptr;
  return {first, size};
}

}  // namespace wgops::io
