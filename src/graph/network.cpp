#include "graph/network.hpp"

#include <algorithm>
#include <atomic>
#include <ranges>
#include <set>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/needed.hpp"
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

/// An input that is left out before one that is given is `absent`.
void connect(Node& node, Graph::Node& given, Names& names, Id absent) {
  const ops::Operator& op = *node.op;
  const bool repeats = !op.inputs.empty() && op.inputs[0].repeats;
  const std::size_t on_device = repeats ? given.inputs.size() : op.inputs.size();
  const std::size_t least = repeats ? on_device : count_required(op.inputs);
  std::vector<const ops::AttributeInfo*> on_host;
  for (const ops::AttributeInfo& attribute : op.attributes) {
    if (attribute.is_operand) on_host.push_back(&attribute);
  }
  const auto drop_unnamed = [](std::vector<std::string>& list, std::size_t keep) {
    while (list.size() > keep && list.back().empty()) list.pop_back();
  };
  drop_unnamed(given.inputs, least);
  if (!op.outputs[0].repeats) drop_unnamed(given.outputs, count_required(op.outputs));
  if (given.inputs.size() < least || given.inputs.size() > on_device + on_host.size())
    fail("has {} inputs, but takes from {} to {}", given.inputs.size(), least, on_device + on_host.size());
  if (given.outputs.empty() || (given.outputs.size() > op.outputs.size() && !op.outputs[0].repeats))
    fail("has {} outputs, but gives {}", given.outputs.size(),
         op.outputs[0].repeats
             ? "one or more"
             : (op.outputs.size() == 1 ? "one" : fmt::format("up to {}", op.outputs.size())));
  for (const Graph::Constant& tensor : given.tensor_attributes)
    fail("attribute {} is a tensor, which it does not take", tensor.name);
  for (const Graph::Subgraph& inner : given.graph_attributes)
    fail("attribute {} is a graph, which it does not take", inner.name);

  for (std::size_t i = 0; i < given.inputs.size(); ++i) {
    if (i < on_device) {
      node.inputs.push_back(i >= least && given.inputs[i].empty() ? absent : names.find(given.inputs[i]));
    } else if (!given.inputs[i].empty()) {
      node.host_operands.emplace_back(on_host[i - on_device], names.find(given.inputs[i]));
    }
  }
  for (const std::string& name : given.outputs) node.outputs.push_back(names.define(name));
  if (op.outputs[0].repeats || given.outputs.size() > 1)
    node.attributes.emplace("num_outputs", std::ssize(given.outputs));
}

void check_operators(Graph& graph) {
  if (graph.nodes.size() > kMaxNodes)
    fail<Unsupported>("{} nodes are past the limit of {}", graph.nodes.size(), kMaxNodes);
  const auto is_lacking = [](const Graph::Node& node) { return ops::find_operator(node.op) == nullptr; };
  if (std::ranges::none_of(graph.nodes, is_lacking)) return;
  const auto needed = needed_tensors(graph);
  std::erase_if(graph.nodes, [&](const Graph::Node& node) { return !is_needed(node, needed); });
  std::set<std::string_view> lacking;
  for (const Graph::Node& node : graph.nodes) {
    if (is_lacking(node)) lacking.insert(node.op);
  }
  if (!lacking.empty())
    fail<Unsupported>("wgops lacks the operator{} {}", lacking.size() == 1 ? "" : "s",
                      fmt::join(lacking, ", "));
}

bool any_marked(const std::vector<Id>& ids, const std::vector<bool>& marks) {
  return std::ranges::any_of(ids, [&](Id id) { return marks[id]; });
}

}  // namespace

std::vector<Id> Node::all_inputs() const {
  std::vector<Id> ids = inputs;
  for (const auto& [operand, id] : host_operands) ids.push_back(id);
  return ids;
}

std::vector<bool> Network::drop_unneeded() {
  std::vector<bool> needed(names.size());
  for (const Id id : outputs) needed[id] = true;
  for (const Node& node : std::views::reverse(nodes)) {
    if (!any_marked(node.outputs, needed)) continue;
    for (const Id id : node.all_inputs()) needed[id] = true;
  }
  std::erase_if(nodes, [&](const Node& node) { return !any_marked(node.outputs, needed); });
  std::erase_if(constants, [&](const auto& constant) { return !needed[constant.first]; });
  return needed;
}

std::vector<bool> Network::read_on_host() const {
  std::vector<bool> on_host(names.size());
  for (const Node& node : std::views::reverse(nodes)) {
    for (const auto& [operand, id] : node.host_operands) {
      if (!operand->is_scalar) on_host[id] = true;
    }
    if (!any_marked(node.outputs, on_host)) continue;
    for (const Id id : node.read_inputs()) on_host[id] = true;
  }
  return on_host;
}

std::vector<Id> Node::read_inputs() const {
  std::vector<Id> ids;
  ids.reserve(inputs.size());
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
  const Id absent = known.define("");
  constants.emplace_back(absent, std::make_shared<HostTensor>(TensorSpec{DType::float32, {0}}));
  for (Graph::Node& given : graph.nodes) {
    const ops::Operator& op = ops::get_operator(given.op);
    const std::string& name = given.name.empty() && !given.outputs.empty() ? given.outputs[0] : given.name;
    Node& node = nodes.emplace_back(Node{&op, fmt::format("{} '{}'", op.name(), name), given.attributes});
    with_context(node.label, [&] { connect(node, given, known, absent); });
  }
  if (graph.outputs.empty()) fail("the graph has no output");
  if (graph.outputs.size() > ops::kMaxOperands || inputs.size() > ops::kMaxOperands)
    fail<Unsupported>("{} inputs or {} outputs are past the limit of {}", inputs.size(), graph.outputs.size(),
                      ops::kMaxOperands);
  for (const std::string& name : graph.outputs)
    outputs.push_back(with_context("outputs", [&] { return known.find(name); }));
  drop_unneeded();
  const std::vector<bool> on_host = read_on_host();
  for (Input& input : inputs) input.on_host = on_host[input.id];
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
