#pragma once

#include <wgops/model.hpp>

#include <exception>
#include <functional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx_reader/message.hpp"

namespace wgops::io {

/// Limits on what inlining a model's functions may add to it.
inline constexpr int kMaxNesting = 64;
inline constexpr std::size_t kMaxInlinedNodes = 200000;
inline constexpr std::size_t kMaxInlinedBytes = std::size_t{256} << 20;
/// Of all sparse tensors, once they are dense.
inline constexpr std::uint64_t kMaxSparseBytes = std::uint64_t{2} << 30;

/// A graph whose constants have no data yet.
struct Outline {
  Graph graph;
  std::vector<std::function<HostTensor()>> readers;  ///< for each constant
  /// Tensors that cannot be read or computed, and why. That matters only if an output needs them.
  std::vector<std::pair<std::string, std::exception_ptr>> unreadable;
  std::set<std::string> external_files = {};  ///< the locations of its dense tensors
};

/// Inlines functions and upgrades old opsets. The readers point into `message`, which is a ModelProto.
Outline read_outline(const Message& message);

/// The graph with only what its outputs need, and with the constants' data.
Graph complete(Outline outline, const OnProgress& on_progress = {});

/// As far as it is a tensor of one of our dtypes.
ModelInfo::Value read_declaration(const onnx_ValueInfoProto* info);

}  // namespace wgops::io
