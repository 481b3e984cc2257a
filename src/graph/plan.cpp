#include "graph/plan.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ops/placement.hpp"

namespace wgops::graph {
namespace {

using fusion::Value;

/// The kernel that a tensor flows into, named by the tensor that the kernel stores.
struct Flow {
  std::optional<Id> into;
  bool forks = false;  ///< into several, which would each compute it

  void join(Id kernel) {
    forks |= into && *into != kernel;
    into = kernel;
  }
};

std::vector<Flow> trace_flows(const Network& network, const Resolved& resolved) {
  std::vector<Flow> flows(network.names.size());
  for (const Id id : network.outputs) flows[id].join(id);
  for (std::size_t i = network.nodes.size(); i-- > 0;) {
    const Node& node = network.nodes[i];
    const auto used = std::ranges::find_if(node.outputs, [&](Id id) { return flows[id].into.has_value(); });
    if (!resolved.requests[i] || used == node.outputs.end()) continue;
    const Id kernel = flows[*used].forks ? *used : *flows[*used].into;
    for (const Id id : node.read_inputs()) flows[id].join(node.op->reads_memory ? id : kernel);
  }
  return flows;
}

class GraphLowering {
 public:
  GraphLowering(const Network& network, const Resolved& resolved, fusion::Fuser& fuser)
      : network_(network),
        resolved_(resolved),
        fuser_(fuser),
        flows_(trace_flows(network, resolved)),
        values_(network.names.size()) {
    for (std::size_t i = 0; i < network.outputs.size(); ++i) outputs_.emplace(network.outputs[i], i);
  }

  void run(ops::Values inputs) {
    auto next = inputs.begin();
    for (const Input& input : network_.inputs) {
      if (!input.on_host) values_[input.id] = std::move(*next++);
    }
    for (std::size_t i = 0; i < network_.nodes.size(); ++i) {
      const Node& node = network_.nodes[i];
      if (!resolved_.requests[i] ||
          std::ranges::none_of(node.outputs, [&](Id id) { return flows_[id].into.has_value(); }))
        continue;
      fuser_.begin_node(i);
      with_context(node.label, [&] { lower(node, *resolved_.requests[i]); });
    }
    // What is left is an input or a constant as it is.
    fuser_.begin_node(network_.nodes.size());
    while (!outputs_.empty()) store_outputs({outputs_.begin()->first});
  }

 private:
  void lower(const Node& node, const Request& request) {
    ops::Call call{request, fuser_};
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      call.inputs.push_back(operand_at(node.op->inputs, i).spec_only ? fusion::filled(request.inputs[i], 0)
                                                                     : value(node.inputs[i]));
    for (const auto& [operand, id] : node.host_operands) {
      if (!resolved_.tensors[id].data) call.scalars.emplace(operand->name, value(id));
    }
    ops::Values results = node.op->lower(call);
    const bool fuses = fuser_.planner().tunable("FUSE", 1) == 1;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Id id = node.outputs[i];
      Value& result = values_[id].emplace(std::move(results[i]));
      fuser_.end_node(result);
      const bool kept = flows_[id].into && (!fuses || (flows_[id].forks && !fuser_.cheap(result)));
      if (kept && !outputs_.contains(id) && result.spec.elements() > 0) result = fuser_.materialize(result);
    }
    store_outputs(node.outputs);
  }

  Value& value(Id id) {
    if (!values_[id]) values_[id] = fuser_.known(resolved_.tensors[id].data);
    return *values_[id];
  }

  /// Stores those of the tensors that are outputs. Later nodes then read the output, unless it shares its
  /// buffer with another, which they might write.
  void store_outputs(const std::vector<Id>& ids) {
    const kernels::Planner& planner = fuser_.planner();
    std::vector<std::pair<Value, kernels::View>> results;
    for (const Id id : ids) {
      for (auto [entry, end] = outputs_.equal_range(id); entry != end; ++entry)
        results.emplace_back(value(id), planner.output(entry->second));
      outputs_.erase(id);
    }
    fuser_.store(results);
    for (const auto& [result, output] : results) {
      std::size_t sharing = 0;
      for (std::size_t i = 0; i < network_.outputs.size(); ++i)
        sharing += planner.same_buffer(output.slot, planner.output(i).slot) ? 1 : 0;
      if (sharing == 1)
        values_[network_.outputs[output.slot.index]] = fusion::loaded(output, result.spec.shape);
    }
  }

  const Network& network_;
  const Resolved& resolved_;
  fusion::Fuser& fuser_;
  std::vector<Flow> flows_;
  std::vector<std::optional<Value>> values_;
  std::multimap<Id, std::size_t> outputs_;  ///< those still to store, with their positions
};

std::uint64_t unfused_bytes(const Network& network, const Resolved& resolved) {
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < network.nodes.size(); ++i) {
    const Node& node = network.nodes[i];
    if (!resolved.requests[i] || node.op->reshapes) continue;
    for (const std::vector<Id>& side : {node.read_inputs(), node.outputs}) {
      for (const Id id : side) bytes += resolved.tensors[id].spec.bytes();
    }
  }
  return bytes;
}

}  // namespace

kernels::Plan make_plan(const Network& network, const Request& request, const kernels::Target& target) {
  const Resolved resolved = resolve(network, request);
  const ops::Signature signature{request.inputs, resolved.outputs, network.device_input_names(),
                                 network.output_names()};
  kernels::Plan plan = plan_placed(signature, target, [&](fusion::Fuser& fuser, ops::Values inputs) {
    GraphLowering(network, resolved, fuser).run(std::move(inputs));
  });
  plan.unfused_bytes = unfused_bytes(network, resolved);
  return plan;
}

}  // namespace wgops::graph
