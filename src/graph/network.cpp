#include "graph/network.hpp"

#include <algorithm>
#include <atomic>
#include <ranges>
#include <set>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::graph {
namespace {

class Names {
 public:
  explicit Names(std::vector<std::string>& all) : all_(all) {}

  bool has(const std::string& name) const { return ids_.contains(name); }

  /// An empty name gets a tensor that nothing can read.
  Id define(const std::string& name) {
    if (!name.empty() && !ids_.emplace(name, all_.size()).second) fail("'{}' is defined twice", name);
    all_.push_back(name);
    return all_.size() - 1;
  }

  Id find(const std::string& name) const {
    if (!has(name)) fail("'{}' is no input, constant or output of an earlier node", name);
    return ids_.at(name);
  }

 private:
  std::vector<std::string>& all_;
  std::unordered_map<std::string, Id> ids_;
};

void connect(Node& node, const Graph::Node& given, Names& names) {
  const ops::Operator& op = *node.op;
  const std::size_t on_device =
      !op.inputs.empty() && op.inputs[0].repeats ? given.inputs.size() : op.inputs.size();
  std::vector<const ops::AttributeInfo*> on_host;
  for (const ops::AttributeInfo& attribute : op.attributes) {
    if (attribute.is_operand) on_host.push_back(&attribute);
  }
  if (given.inputs.size() < on_device || given.inputs.size() > on_device + on_host.size())
    fail("has {} inputs, but takes from {} to {}", given.inputs.size(), on_device,
         on_device + on_host.size());
  if (given.outputs.empty() || (given.outputs.size() > 1 && !op.outputs[0].repeats))
    fail("has {} outputs, but gives {}", given.outputs.size(), op.outputs[0].repeats ? "one or more" : "one");

  for (std::size_t i = 0; i < given.inputs.size(); ++i) {
    if (i < on_device) {
      node.inputs.push_back(names.find(given.inputs[i]));
    } else if (!given.inputs[i].empty()) {
      node.host_operands.emplace_back(on_host[i - on_device], names.find(given.inputs[i]));
    }
  }
  for (const std::string& name : given.outputs) node.outputs.push_back(names.define(name));
  if (op.outputs[0].repeats) node.attributes.emplace("num_outputs", std::ssize(given.outputs));
}

/// Drops what no output needs, and marks the inputs whose values reach an operand that the host reads.
void trace_needs(Network& network) {
  std::vector<bool> needed(network.names.size());
  std::vector<bool> on_host(network.names.size());
  const auto any = [](const std::vector<Id>& ids, const std::vector<bool>& marks) {
    return std::ranges::any_of(ids, [&](Id id) { return marks[id]; });
  };
  for (const Id id : network.outputs) needed[id] = true;
  for (const Node& node : std::views::reverse(network.nodes)) {
    if (!any(node.outputs, needed)) continue;
    for (const Id id : node.inputs) needed[id] = true;
    for (const auto& [operand, id] : node.host_operands) {
      needed[id] = true;
      if (!operand->is_scalar) on_host[id] = true;
    }
    if (!any(node.outputs, on_host)) continue;
    for (const Id id : node.read_inputs()) on_host[id] = true;
  }
  std::erase_if(network.nodes, [&](const Node& node) { return !any(node.outputs, needed); });
  std::erase_if(network.constants, [&](const auto& constant) { return !needed[constant.first]; });
  for (Input& input : network.inputs) input.on_host = on_host[input.id];
}

}  // namespace

void check_operators(const Graph& graph) {
  if (graph.nodes.size() > kMaxNodes)
    fail<Unsupported>("{} nodes are past the limit of {}", graph.nodes.size(), kMaxNodes);
  std::set<std::string_view> lacking;
  for (const Graph::Node& node : graph.nodes) {
    if (ops::find_operator(node.op) == nullptr) lacking.insert(node.op);
  }
  if (!lacking.empty())
    fail<Unsupported>("wgops lacks the operator{} {}", lacking.size() == 1 ? "" : "s",
                      fmt::join(lacking, ", "));
}

std::vector<Id> Node::read_inputs() const {
  std::vector<Id> ids;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!operand_at(op->inputs, i).spec_only) ids.push_back(inputs[i]);
  }
  for (const auto& [operand, id] : host_operands) {
    if (operand->is_scalar) ids.push_back(id);
  }
  return ids;
}

void Network::renew_serial() {
  static std::atomic<std::uint64_t> count = 0;
  serial = ++count;
}

Network::Network(Graph graph) {
  renew_serial();
  check_operators(graph);
  Names known(names);
  for (Graph::Constant& constant : graph.constants) {
    const std::uint64_t bytes =
        with_context(fmt::format("constant '{}'", constant.name), [&] { return constant.spec.bytes(); });
    if (constant.data.size() != bytes)
      fail("constant '{}' has {} bytes, but {} takes {}", constant.name, constant.data.size(),
           to_string(constant.spec), bytes);
    const auto tensor = std::make_shared<HostTensor>();
    tensor->spec = std::move(constant.spec);
    tensor->data = std::move(constant.data);
    constants.emplace_back(known.define(constant.name), tensor);
  }
  for (const Graph::Input& input : graph.inputs) {
    if (!known.has(input.name) || known.find(input.name) >= constants.size())
      inputs.push_back({input, known.define(input.name)});
  }
  for (const Graph::Node& given : graph.nodes) {
    const ops::Operator& op = ops::get_operator(given.op);
    const std::string& name = given.name.empty() && !given.outputs.empty() ? given.outputs[0] : given.name;
    Node& node = nodes.emplace_back(Node{&op, fmt::format("{} '{}'", op.name(), name), given.attributes});
    with_context(node.label, [&] { connect(node, given, known); });
  }
  if (graph.outputs.empty()) fail("the graph has no output");
  if (graph.outputs.size() > ops::kMaxOperands || inputs.size() > ops::kMaxOperands)
    fail<Unsupported>("{} inputs or {} outputs are past the limit of {}", inputs.size(), graph.outputs.size(),
                      ops::kMaxOperands);
  for (const std::string& name : graph.outputs)
    outputs.push_back(with_context("outputs", [&] { return known.find(name); }));
  trace_needs(*this);
}

std::vector<std::string> Network::device_input_names() const {
  std::vector<std::string> result;
  for (const Input& input : inputs) {
    if (!input.on_host) result.push_back(input.name);
  }
  return result;
}

std::vector<std::string> Network::output_names() const {
  std::vector<std::string> result(outputs.size());
  std::ranges::transform(outputs, result.begin(), [&](Id id) { return names[id]; });
  return result;
}

}  // namespace wgops::graph
