#include "graph/plan.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "graph/concats_in_place.hpp"
#include "ops/placement.hpp"

namespace wgops::graph {
namespace {

using fusion::Value;

/// The kernel that a tensor flows into, named by the tensor that the kernel stores, or by a number past
/// the tensors' if it is a node's own.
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
    Id kernel = flows[*used].forks ? *used : *flows[*used].into;
    if (node.op->has_kernel) kernel = flows.size() + i;
    for (const Id id : node.read_inputs()) flows[id].join(kernel);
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
        concats_(network, resolved, fuser),
        values_(network.names.size()) {
    const kernels::Planner& planner = *fuser.planner();
    std::map<int, std::size_t> sharing;
    for (std::size_t i = 0; i < network.outputs.size(); ++i) {
      outputs_.emplace(network.outputs[i], i);
      ++sharing[planner.output_buffer(i)];
    }
    for (std::size_t i = 0; i < network.outputs.size(); ++i)
      alone_.push_back(sharing[planner.output_buffer(i)] == 1);
    for (std::size_t i = 0; i < network.weights.size(); ++i) {
      const TensorSpec spec = stored_spec(network.weights[i].second);
      values_[network.weights[i].first] = fusion::loaded(kernels::Planner::weight(i, spec), spec.shape);
    }
    fuses_ = planner.tunable("FUSE", 1) == 1;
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
    call.inputs.reserve(node.inputs.size());
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      call.inputs.push_back(operand_at(node.op->inputs, i).spec_only ? fusion::filled(request.inputs[i], 0)
                                                                     : value(node.inputs[i]));
    for (const auto& [operand, id] : node.host_operands) {
      if (!resolved_.tensors[id].data) call.scalars.emplace(operand->name, value(id));
    }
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
      const bool kept = flows_[id].into && (!fuses_ || (flows_[id].forks && !fuser_.cheap(result)));
      if (kept && !outputs_.contains(id) && result.spec.elements() > 0)
        result = fuses_ ? fuser_.keep(result) : fuser_.materialize(result);
    }
    store_outputs(node.outputs);
  }

  bool concat_into_output(const Node& node, const ops::Call& call) {
    const Id id = node.outputs[0];
    if (!fuses_ || outputs_.count(id) != 1 || node.op->name() != "Concat") return false;
    const std::size_t position = outputs_.find(id)->second;
    const kernels::View& output = fuser_.planner()->output(position);
    if (!alone_[position] || !concats_.store(call, output)) return false;
    values_[id] = fusion::loaded(output, call.result().shape);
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
      if (alone_[output.slot.index])
        values_[network_.outputs[output.slot.index]] = fusion::loaded(output, result.spec.shape);
    }
  }

  const Network& network_;
  const Resolved& resolved_;
  fusion::Fuser& fuser_;
  std::vector<Flow> flows_;
  ConcatsInPlace concats_;
  std::vector<std::optional<Value>> values_;
  std::multimap<Id, std::size_t> outputs_;  ///< those still to store, with their positions
  std::vector<bool> alone_;                 ///< for each output, whether it has its buffer to itself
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
                                 network.output_names()};
  kernels::Plan plan = plan_placed(signature, target, [&](fusion::Fuser& fuser, ops::Values inputs) {
    GraphLowering(network, resolved, fuser).run(std::move(inputs));
  });
  plan.unfused_bytes = unfused_bytes(network, resolved);
  return plan;
}

}  // namespace wgops::graph
