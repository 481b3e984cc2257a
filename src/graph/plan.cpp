#include "graph/plan.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "graph/concats_in_place.hpp"
#include "ops/flows.hpp"
#include "ops/placement.hpp"

namespace wgops::graph {
namespace {

using fusion::Value;

ops::Flows trace_flows(const Network& network, const Resolved& resolved) {
  ops::Flows flows(network.names.size());
  for (const Id id : network.outputs) flows.add_output(id);
  for (std::size_t i = network.nodes.size(); i-- > 0;) {
    const Node& node = network.nodes[i];
    if (resolved.requests[i]) flows.add_node(node.read_inputs(), node.outputs, node.op->has_kernel);
  }
  return flows;
}

class GraphLowering {
 public:
  GraphLowering(const Network& network, const Resolved& resolved, fusion::Fuser& fuser,
                const std::unordered_set<Id>& copied_concats)
      : network_(network),
        resolved_(resolved),
        fuser_(fuser),
        flows_(trace_flows(network, resolved)),
        concats_(network, resolved, fuser, copied_concats),
        values_(network.names.size()) {
    const kernels::Planner& planner = *fuser.planner();
    for (std::size_t i = 0; i < network.outputs.size(); ++i) outputs_.emplace(network.outputs[i], i);
    for (std::size_t i = 0; i < network.weights.size(); ++i) {
      const TensorSpec spec = stored_spec(network.weights[i].second);
      values_[network.weights[i].first] = fusion::loaded(kernels::Planner::weight(i, spec), spec.shape);
    }
    fuses_ = planner.tunable("FUSE", 1) == 1;
  }

  void run(ops::Values inputs) {
    auto next = inputs.begin();
    for (const Input& input : network_.inputs) {
      if (!input.on_host) values_[input.id] = std::move(*next);
      if (input.in_request()) ++next;
    }
    for (std::size_t i = 0; i < network_.nodes.size(); ++i) {
      const Node& node = network_.nodes[i];
      if (!resolved_.requests[i] ||
          std::ranges::none_of(node.outputs, [&](Id id) { return flows_.used(id); }))
        continue;
      fuser_.begin_node(i);
      with_context(node.label, [&] { lower(node, *resolved_.requests[i]); });
    }
    // What is left is an input or a constant as it is.
    fuser_.end_nodes();
    while (!outputs_.empty()) store_outputs({outputs_.begin()->first});
  }

  std::unordered_set<Id> aliased_concats() const { return concats_.aliased(); }

 private:
  void lower(const Node& node, const Request& request) {
    ops::Call call{request, fuser_};
    call.inputs.reserve(node.inputs.size());
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      call.inputs.push_back(operand_at(node.op->inputs, i).spec_only ? fusion::filled(request.inputs[i], 0)
                                                                     : value(node.inputs[i]));
    for (const auto& [operand, id] : node.host_operands) {
      if (!resolved_.tensors[id].data) call.scalars.emplace(operand->name, value(id));
    }
    for (const Id id : node.outputs) call.uses.push_back({flows_.used(id), destination(id)});
    // A producer's epilogue must cover its whole result, so that is stored before it is cut into parts.
    if (node.op->outputs[0].repeats && fuser_.awaits_producer(call.inputs[0]))
      call.inputs[0] = fuser_.keep(call.inputs[0]);
    if (concat_into_output(node, call)) return;
    const std::optional<Value> joined = concats_.joined(node);
    ops::Values results = joined ? ops::Values{*joined} : node.op->lower(call);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const Id id = node.outputs[i];
      Value& result = values_[id].emplace(std::move(results[i]));
      fuser_.end_node(result);
      if (fuses_ && !outputs_.contains(id)) concats_.place(id, result);
      const bool kept = flows_.used(id) && (!fuses_ || (flows_.forks(id) && !fuser_.cheap(result)));
      if (kept && !outputs_.contains(id) && result.spec.elements() > 0)
        result = fuses_ ? fuser_.keep(result) : fuser_.materialize(result);
    }
    store_outputs(node.outputs);
  }

  /// The output that the tensor is, if it is one, with a buffer of its own.
  std::optional<kernels::View> destination(Id id) const {
    return outputs_.count(id) == 1 ? fuser_.planner()->sole_output(outputs_.find(id)->second) : std::nullopt;
  }

  bool concat_into_output(const Node& node, const ops::Call& call) {
    const Id id = node.outputs[0];
    const kernels::View* output = call.destination(0);
    if (!fuses_ || output == nullptr || node.op->name() != "Concat" || !concats_.store(call, *output))
      return false;
    values_[id] = fusion::loaded(*output, call.result().shape);
    outputs_.erase(id);
    return true;
  }

  Value& value(Id id) {
    if (!values_[id]) values_[id] = fuser_.known(resolved_.tensors[id].data);
    return *values_[id];
  }

  /// Stores those of the tensors that are outputs. Later nodes then read the output, unless it shares its
  /// buffer with another, which they might write.
  void store_outputs(const std::vector<Id>& ids) {
    const kernels::Planner& planner = *fuser_.planner();
    std::vector<std::pair<Value, kernels::View>> results;
    for (const Id id : ids) {
      for (auto [entry, end] = outputs_.equal_range(id); entry != end; ++entry)
        results.emplace_back(value(id), planner.output(entry->second));
      outputs_.erase(id);
    }
    fuser_.store(results);
    for (const auto& [result, output] : results) {
      if (planner.sole_output(output.slot.index))
        values_[network_.outputs[output.slot.index]] = fusion::loaded(output, result.spec.shape);
    }
  }

  const Network& network_;
  const Resolved& resolved_;
  fusion::Fuser& fuser_;
  ops::Flows flows_;
  ConcatsInPlace concats_;
  std::vector<std::optional<Value>> values_;
  std::multimap<Id, std::size_t> outputs_;  ///< those still to store, with their positions
  bool fuses_ = true;
};

std::uint64_t unfused_bytes(const Network& network, const Resolved& resolved) {
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < network.nodes.size(); ++i) {
    const Node& node = network.nodes[i];
    if (!resolved.requests[i] || node.op->reshapes) continue;
    for (const Id id : node.read_inputs()) bytes += resolved.tensors[id].spec.bytes();
    for (const Id id : node.outputs) bytes += resolved.tensors[id].spec.bytes();
  }
  return bytes;
}

}  // namespace

kernels::Plan make_plan(const Network& network, const Request& request, const kernels::Target& target) {
  return make_plan(network, request, resolve(network, request), target);
}

kernels::Plan make_plan(const Network& network, const Request& request, const Resolved& resolved,
                        const kernels::Target& target) {
  const ops::Signature signature{request.inputs, resolved.outputs, network.device_input_names(),
                                 network.output_names(), network.caches()};
  std::unordered_set<Id> copied_concats;
  while (true) {
    std::unordered_set<Id> aliased;
    kernels::Plan plan = plan_placed(signature, target, [&](fusion::Fuser& fuser, ops::Values inputs) {
      GraphLowering lowering(network, resolved, fuser, copied_concats);
      lowering.run(std::move(inputs));
      aliased = lowering.aliased_concats();
    });
    plan.unfused_bytes = unfused_bytes(network, resolved);
    if (aliased.empty()) return plan;
    copied_concats.merge(aliased);
  }
}

}  // namespace wgops::graph
