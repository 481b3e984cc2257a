#pragma once

#include <onnx/onnx_pb.h>

#include <wgops/model.hpp>

#include <exception>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/host_tensor.hpp"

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
};

/// Inlines functions and upgrades old opsets. `file` is empty if the model came as bytes. The readers point
/// into `model`, and free what they have read of it.
Outline read_outline(onnx::ModelProto& model, const std::filesystem::path& file);

/// The graph with only what its outputs need, and with the constants' data.
Graph complete(Outline outline, const OnProgress& on_progress = {});

/// As far as it is a tensor of one of our dtypes.
ModelInfo::Value read_declaration(const onnx::ValueInfoProto& info);

}  // namespace wgops::io
