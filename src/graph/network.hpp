#pragma once

#include <wgops/graph.hpp>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/host_tensor.hpp"
#include "ops/operator.hpp"

namespace wgops::graph {

inline constexpr std::size_t kMaxNodes = 100000;
inline constexpr int kMaxSubgraphDepth = 32;

/// A tensor's number in `Network::names`.
using Id = std::size_t;

struct Network;

/// A subgraph. Its inputs are its own, and then the node's captures.
struct Body {
  std::shared_ptr<const Network> network;
  ops::Specs declared;  ///< its outputs, with 0 for an open extent
};

struct Node {
  using HostOperand = std::pair<const ops::AttributeInfo*, Id>;

  const ops::Operator* op = nullptr;
  std::string label;  ///< "Add 'sum'", for messages
  Attributes attributes;
  std::vector<Id> inputs;
  std::vector<HostOperand> host_operands;
  std::vector<Id> outputs;
  std::vector<Body> bodies = {};  ///< an If's are `then_branch` and `else_branch`
  std::size_t captures = 0;       ///< how many of the last inputs are tensors that the bodies name

  /// The inputs whose elements it reads, and its scalars.
  std::vector<Id> read_inputs() const;
  /// Its inputs and its host operands.
  std::vector<Id> all_inputs() const;
};

struct Input : Graph::Input {
  Id id = 0;
  bool on_host = false;  ///< planning needs its values
  /// It is a subgraph's or a segment's, so its declaration says nothing. It is in `Request::inputs` even if
  /// the host reads it.
  bool inner = false;

  bool in_request() const { return inner || !on_host; }
  /// Of its values among a request's attributes.
  std::string value_name() const { return inner ? std::to_string(id) : name; }
};

/// A graph that was checked, with its names resolved and without the nodes that no output needs.
struct Network {
  Network() = default;
  /// Throws Unsupported, listing them all, if the outputs need operators that wgops lacks.
  explicit Network(Graph graph);

  /// Null if it has no control node.
  const Node* first_control() const;
  /// It then has no plan, and is run as its segments.
  bool is_segmented() const { return first_control() != nullptr; }
  void mark_host_inputs();

  /// Drops the nodes and the constants that no output needs. Returns which tensors are needed.
  std::vector<bool> drop_unneeded();
  /// For each tensor, whether its values reach an operand that the host reads.
  std::vector<bool> read_on_host() const;
  /// For a copy that will change.
  void renew_serial();

  std::uint64_t serial = 0;  ///< never used again
  std::vector<std::string> names;
  std::vector<Input> inputs;  ///< an input that has a constant is only that
  std::vector<std::pair<Id, std::shared_ptr<const HostTensor>>> constants;
  std::vector<std::pair<Id, TensorSpec>> weights;  ///< constants that only the device holds
  std::vector<Node> nodes;
  std::vector<Id> outputs;

  /// The inputs that `Request::inputs` holds. The others' values are in its attributes, by name.
  std::vector<std::string> device_input_names() const;
  std::vector<std::string> output_names() const;
  /// The inputs of `Request::inputs` that one node alone reads, and updates to give an output.
  std::vector<ops::InPlace> caches() const;
};

/// What is known of a tensor before any kernel runs.
struct TensorInfo {
  TensorSpec spec;
  std::shared_ptr<const HostTensor> data = {};
};

/// Throws unless a tensor of this spec can be the input, which the host reads.
void check_host_input(const Input& input, const TensorSpec& spec);

/// What is known of the inputs and constants, by id, with the inputs checked against their declarations.
std::vector<TensorInfo> given_tensors(const Network& network, const Request& request);

/// The node's request, with `outputs` filled in. A scalar operand that the host lacks is left out of it.
Request node_request(const Network& network, const Node& node, const std::vector<TensorInfo>& tensors);

}  // namespace wgops::graph
