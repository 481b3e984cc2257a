#pragma once

#include <wgops/graph.hpp>

#include <cstdint>
#include <vector>

namespace wgops::io {

inline constexpr const char* kOnnxDomain = "ai.onnx";
inline constexpr std::int64_t kNewestOpset = 28;

/// Nodes in today's terms that do what `node` did in its domain's `opset`. Throws Unsupported if none can.
std::vector<Graph::Node> upgrade(const Graph::Node& node, std::int64_t opset);

}  // namespace wgops::io
