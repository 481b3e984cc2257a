#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/host_evaluator.hpp"
#include "graph/plan.hpp"
#include "ops/host_operand.hpp"

namespace wgops::graph {
namespace {

/// Computes a small node whose inputs are known, if the host can. True if its outputs are known now.
bool fold(const Node& node, const Request& request, std::vector<TensorInfo>& tensors) {
  const auto small = [](const TensorSpec& spec) { return spec.elements() <= ops::kMaxHostOperandElements; };
  const auto known = [&](Id id) { return tensors[id].data && small(tensors[id].spec); };
  if (std::ranges::all_of(request.outputs, [](const TensorSpec& spec) { return spec.elements() == 0; })) {
    for (const Id id : node.outputs) tensors[id].data = std::make_shared<const HostTensor>(tensors[id].spec);
    return true;
  }
  if (!std::ranges::all_of(request.outputs, small) || !std::ranges::all_of(node.read_inputs(), known))
    return false;

  fusion::HostEvaluator host;
  ops::Call call{request, host};
  for (const Id id : node.inputs)
    call.inputs.push_back(known(id) ? host.known(tensors[id].data) : fusion::filled(tensors[id].spec, 0));
  std::vector<HostTensor> results;
  for (const fusion::Value& value : node.op->lower(call)) {
    std::optional<HostTensor> result = host.evaluate(value);
    if (!result) return false;
    results.push_back(std::move(*result));
  }
  for (std::size_t i = 0; i < results.size(); ++i)
    tensors[node.outputs[i]].data = std::make_shared<const HostTensor>(std::move(results[i]));
  return true;
}

}  // namespace

Resolved resolve(const Network& network, const Request& request) {
  Resolved resolved{given_tensors(network, request)};
  for (const Node& node : network.nodes) {
    Request own = node_request(network, node, resolved.tensors);
    for (std::size_t i = 0; i < node.outputs.size(); ++i)
      resolved.tensors[node.outputs[i]].spec = own.outputs[i];
    resolved.requests.push_back(fold(node, own, resolved.tensors) ? std::nullopt
                                                                  : std::optional(std::move(own)));
  }
  for (const Id id : network.outputs) resolved.outputs.push_back(resolved.tensors[id].spec);
  if (!request.outputs.empty() && request.outputs.size() != resolved.outputs.size())
    fail("got {} outputs, but the model has {}", request.outputs.size(), network.output_names());
  for (std::size_t i = 0; i < request.outputs.size(); ++i) {
    if (request.outputs[i] == resolved.outputs[i]) continue;
    fail("output '{}' is declared as {}, but the result is {}", network.names[network.outputs[i]],
         to_string(request.outputs[i]), to_string(resolved.outputs[i]));
  }
  return resolved;
}

}  // namespace wgops::graph
