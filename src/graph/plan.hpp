#pragma once

#include <optional>
#include <vector>

#include "graph/network.hpp"
#include "kernels/plan.hpp"

namespace wgops::graph {

/// A network for one run's inputs, with every shape settled and the small constants folded.
struct Resolved {
  std::vector<TensorInfo> tensors;
  std::vector<std::optional<Request>> requests;  ///< for each node; nothing if it was folded
  ops::Specs outputs;
};

/// `request` holds the inputs as `Network::device_input_names` says. Its `outputs` are checked if it has any.
Resolved resolve(const Network& network, const Request& request);

/// Fills in what is known of the node's outputs. Returns its request, or nothing if the host has computed it.
std::optional<Request> resolve_node(const Network& network, const Node& node,
                                    std::vector<TensorInfo>& tensors);
/// The spec of each tensor that depends on constants alone.
std::vector<std::optional<TensorSpec>> constant_specs(const Network& network);

/// Pure, and safe to call from any thread.
kernels::Plan make_plan(const Network& network, const Request& request, const kernels::Target& target);
kernels::Plan make_plan(const Network& network, const Request& request, const Resolved& resolved,
                        const kernels::Target& target);

/// Whether the call only renames a dense input, and leaves its output to the device.
inline bool shares_input(const Network* network, const Request& request, const kernels::Target& target) {
  return network == nullptr && ops::get_operator(request.op).reshapes && request.outputs.empty() &&
         target.inputs.size() == 1 && target.inputs[0].strides.empty();
}

/// A network, or where that is null the request's own operator.
inline ops::Specs infer(const Network* network, const Request& request) {
  return network != nullptr ? resolve(*network, request).outputs : infer_outputs(request);
}
inline kernels::Plan make_plan(const Network* network, const Request& request,
                               const kernels::Target& target) {
  return network != nullptr ? make_plan(*network, request, target) : ops::make_plan(request, target);
}

}  // namespace wgops::graph
