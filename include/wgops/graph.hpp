#pragma once

#include <wgops/types.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace wgops {

namespace runtime {
class RemoteBytes;
}  // namespace runtime

/// An extent, or a name that stands for the same extent wherever it appears. An empty name stands for any.
using Dimension = std::variant<std::int64_t, std::string>;

/// Operators joined by the names of their tensors, as in ONNX. It is plain data, which a `Model` checks and
/// runs.
struct Graph {
  struct Input {
    std::string name;
    DType dtype = DType::float32;
    std::optional<std::vector<Dimension>> shape = {};  ///< absent: any rank
  };

  struct Constant {
    std::string name;
    TensorSpec spec;
    std::vector<std::byte> data;                              ///< the dense tensor
    std::shared_ptr<const runtime::RemoteBytes> remote = {};  ///< the web package's own, in place of `data`
  };

  /// An attribute that is a graph, such as a branch of an If.
  struct Subgraph {
    std::string name;
    std::shared_ptr<const Graph> graph;
  };

  struct Node {
    std::string op;
    /// In ONNX's order, so those that the host reads come last. An empty name leaves an optional one out.
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    Attributes attributes = {};
    std::string name = {};  ///< for messages
    std::vector<Constant> tensor_attributes = {};
    std::vector<Subgraph> graph_attributes = {};
  };

  std::vector<Input> inputs = {};  ///< a constant of the same name is an input's default
  std::vector<Constant> constants = {};
  std::vector<Node> nodes = {};  ///< each after those that it reads
  std::vector<std::string> outputs = {};

  // These only describe the graph's file.
  std::vector<Input> declared_outputs = {};
  std::map<std::string, std::int64_t> opsets = {};  ///< by domain
  std::vector<std::string> notices = {};            ///< such as that an opset is newer than wgops knows
};

}  // namespace wgops
