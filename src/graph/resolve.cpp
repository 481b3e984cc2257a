#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/host_evaluator.hpp"
#include "graph/plan.hpp"
#include "ops/host_operand.hpp"
#include "ops/terms.hpp"

namespace wgops::graph {
namespace {

/// The GPU has no float64 arithmetic, so the host goes further there: as far as a table of positions.
constexpr std::uint64_t kMaxFloat64Elements = 1 << 20;

/// Whether it is in float64, and the host has all its steps. An Einsum that only multiplies is such a node.
bool is_float64_map(const ops::Operator& op, const Request& request) {
  const auto is_wide = [](const TensorSpec& spec) { return spec.dtype == DType::float64; };
  if (std::ranges::none_of(request.inputs, is_wide) && std::ranges::none_of(request.outputs, is_wide))
    return false;
  const auto is_map = [](const ops::Operator* own) { return own->folds && !own->has_kernel; };
  if (!op.decompose) return is_map(&op);
  const ops::Decomposition terms(request, op.decompose);
  const auto is_small = [](const TensorSpec& spec) { return spec.elements() <= kMaxFloat64Elements; };
  return std::ranges::all_of(terms.steps, is_map, &ops::Decomposition::Step::op) &&
         std::ranges::all_of(terms.tensors, is_small, &ops::Decomposition::Tensor::spec);
}

/// Computes a small node whose inputs are known, if the host can. True if its outputs are known now.
bool fold(const Node& node, const Request& request, std::vector<TensorInfo>& tensors) {
  if (std::ranges::all_of(request.outputs, [](const TensorSpec& spec) { return spec.elements() == 0; })) {
    for (const Id id : node.outputs) tensors[id].data = std::make_shared<const HostTensor>(tensors[id].spec);
    return true;
  }
  const auto on_host = [&](Id id) { return tensors[id].data && !tensors[id].data->remote; };
  if (!std::ranges::all_of(node.read_inputs(), on_host)) return false;
  const bool only_on_host = is_float64_map(*node.op, request);
  const std::uint64_t most = only_on_host ? kMaxFloat64Elements : ops::kMaxHostOperandElements;
  const auto small = [&](const TensorSpec& spec) { return spec.elements() <= most; };
  const auto known = [&](Id id) { return on_host(id) && small(tensors[id].spec); };
  if (!(node.op->folds || only_on_host) || !std::ranges::all_of(request.outputs, small) ||
      !std::ranges::all_of(node.read_inputs(), known))
    return false;

  // Most arithmetic on shapes renames a list or joins lists, which needs no expression.
  if (node.op->reshapes || (node.op->name() == "Concat" && request.outputs[0].shape.size() == 1)) {
    const auto joined = std::make_shared<HostTensor>();
    joined->spec = request.outputs[0];
    for (const Id id : node.read_inputs())
      joined->data.insert(joined->data.end(), tensors[id].data->data.begin(), tensors[id].data->data.end());
    tensors[node.outputs[0]].data = joined;
    return true;
  }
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
  for (std::size_t i = 0; i < node.outputs.size(); ++i)
    tensors[node.outputs[i]].data = std::make_shared<const HostTensor>(std::move(results[i]));
  return true;
}

}  // namespace

std::optional<Request> resolve_node(const Network& network, const Node& node,
                                    std::vector<TensorInfo>& tensors) {
  Request request = node_request(network, node, tensors);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) tensors[node.outputs[i]].spec = request.outputs[i];
  if (with_context(node.label, [&] { return fold(node, request, tensors); })) return {};
  return request;
}

std::vector<std::optional<TensorSpec>> constant_specs(const Network& network) {
  std::vector<TensorInfo> tensors(network.names.size());
  std::vector<std::optional<TensorSpec>> specs(tensors.size());
  for (const auto& [id, tensor] : network.constants) {
    tensors[id] = {tensor->spec, tensor};
    specs[id] = tensor->spec;
  }
  for (const Node& node : network.nodes) {
    if (!std::ranges::all_of(node.all_inputs(), [&](Id id) { return specs[id].has_value(); })) continue;
    resolve_node(network, node, tensors);
    for (const Id id : node.outputs) specs[id] = tensors[id].spec;
  }
  return specs;
}

Resolved resolve(const Network& network, const Request& request) {
  if (const Node* control = network.first_control()) {
    fail<Unsupported>(
        "{} depends on values that only a run gives, so the model has no one plan and no reference. "
        "Test it against the expected outputs of a test_data_set_* folder",
        control->label);
  }
  Resolved resolved{given_tensors(network, request)};
  resolved.requests.reserve(network.nodes.size());
  for (const Node& node : network.nodes)
    resolved.requests.push_back(resolve_node(network, node, resolved.tensors));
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
