#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/folder.hpp"
#include "graph/plan.hpp"
#include "ops/host_operand.hpp"

namespace wgops::graph {
namespace {

/// Computes a small node whose inputs are known, if the host can. True if its outputs are known now.
bool fold(const Node& node, const Request& request, std::vector<Fact>& facts) {
  const auto small = [](const TensorSpec& spec) { return spec.elements() <= ops::kMaxHostOperandElements; };
  const auto known = [&](Id id) { return facts[id].data && small(facts[id].spec); };
  if (std::ranges::all_of(request.outputs, [](const TensorSpec& spec) { return spec.elements() == 0; })) {
    for (const Id id : node.outputs) facts[id].data = std::make_shared<const HostTensor>(facts[id].spec);
    return true;
  }
  if (!std::ranges::all_of(request.outputs, small) || !std::ranges::all_of(node.read_inputs(), known))
    return false;

  fusion::Folder folder;
  ops::Call call{request, folder};
  for (const Id id : node.inputs)
    call.inputs.push_back(known(id) ? folder.known(facts[id].data) : fusion::filled(facts[id].spec, 0));
  std::vector<HostTensor> results;
  for (const fusion::Value& value : node.op->lower(call)) {
    std::optional<HostTensor> result = folder.evaluate(value);
    if (!result) return false;
    results.push_back(std::move(*result));
  }
  for (std::size_t i = 0; i < results.size(); ++i)
    facts[node.outputs[i]].data = std::make_shared<const HostTensor>(std::move(results[i]));
  return true;
}

}  // namespace

Resolved resolve(const Network& network, const Request& request) {
  Resolved resolved{given_facts(network, request)};
  for (const Node& node : network.nodes) {
    Request own = node_request(network, node, resolved.facts);
    for (std::size_t i = 0; i < node.outputs.size(); ++i)
      resolved.facts[node.outputs[i]].spec = own.outputs[i];
    resolved.requests.push_back(fold(node, own, resolved.facts) ? std::nullopt
                                                                : std::optional(std::move(own)));
  }
  for (const Id id : network.outputs) resolved.outputs.push_back(resolved.facts[id].spec);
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
