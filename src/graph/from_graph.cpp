// Checks a graph, and numbers its tensors.
#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/needed.hpp"
#include "core/shape.hpp"
#include "graph/segments.hpp"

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
  const std::vector<const ops::AttributeInfo*> on_host =
      repeats ? std::vector<const ops::AttributeInfo*>(given.inputs.size()) : op.onnx_inputs();
  const std::size_t required = repeats ? on_host.size() : count_required(op.inputs);
  std::size_t least = 0;
  for (std::size_t found = 0; found < required; ++least) found += on_host[least] == nullptr ? 1 : 0;
  const auto drop_unnamed = [](std::vector<std::string>& list, std::size_t keep) {
    while (list.size() > keep && list.back().empty()) list.pop_back();
  };
  drop_unnamed(given.inputs, least);
  if (!op.outputs[0].repeats) drop_unnamed(given.outputs, count_required(op.outputs));
  if (given.inputs.size() < least || given.inputs.size() > on_host.size())
    fail("has {} inputs, but takes from {} to {}", given.inputs.size(), least, on_host.size());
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
    if (on_host[i] == nullptr) {
      node.inputs.push_back(i >= least && given.inputs[i].empty() ? absent : names.find(given.inputs[i]));
    } else if (!given.inputs[i].empty()) {
      node.host_operands.emplace_back(on_host[i], names.find(given.inputs[i]));
    }
  }
  for (const std::string& name : given.outputs) node.outputs.push_back(names.define(name));
  if (op.outputs[0].repeats || given.outputs.size() > count_required(op.outputs))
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

/// The counts of a control node's inputs and outputs, against those of its bodies.
void check_control(const Node& node) {
  const std::string_view name = node.op->name();
  for (const auto& [attribute, value] : node.attributes) {
    if (attribute != "num_outputs" &&
        std::ranges::count(node.op->attributes, attribute, &ops::AttributeInfo::name) == 0)
      fail("unknown attribute {} = {}", attribute, to_string(value));
  }
  const std::size_t given = node.inputs.size() - node.captures;
  const std::int64_t sliced = get_int(node.attributes, "num_scan_inputs").value_or(0);
  if (name == "If" && given != 1) fail("has {} inputs, but takes one", given);
  if (name == "Scan" && (sliced < 1 || sliced > static_cast<std::int64_t>(given)))
    fail("num_scan_inputs is {}, but there are {} inputs", sliced, given);
  const std::size_t inputs = name == "If" ? 0 : given;
  const std::size_t conditions = name == "Loop" ? 1 : 0;
  const std::size_t states = name == "If" ? 0 : given - sliced - 2 * conditions;
  for (const Body& body : node.bodies) {
    const std::size_t own = body.network->inputs.size() - node.captures;
    const std::size_t outputs = std::max(states, node.outputs.size()) + conditions;
    if (own != inputs || body.network->outputs.size() < outputs)
      fail("its graph has {} inputs and {} outputs, but needs {} and {}", own, body.network->outputs.size(),
           inputs, outputs);
  }
}

ops::Specs declared_specs(const Graph& graph) {
  ops::Specs specs(graph.outputs.size());
  for (const Graph::Input& declared : graph.declared_outputs) {
    const auto output = std::ranges::find(graph.outputs, declared.name);
    if (output == graph.outputs.end()) continue;
    TensorSpec& spec = specs[output - graph.outputs.begin()] = {declared.dtype};
    for (const Dimension& dimension : declared.shape.value_or(std::vector<Dimension>{}))
      spec.shape.push_back(std::holds_alternative<std::int64_t>(dimension) ? std::get<std::int64_t>(dimension)
                                                                           : 0);
  }
  return specs;
}

class NetworkBuilder {
 public:
  NetworkBuilder(Network& network, int depth) : network_(network), known_(network.names), depth_(depth) {}

  void add_constant(const std::string& name, std::shared_ptr<const HostTensor> tensor) {
    const Id id = known_.define(name);
    constants_.emplace(id, tensor);
    network_.constants.emplace_back(id, std::move(tensor));
  }

  /// `captures` are a subgraph's further inputs.
  void build(Graph graph, const std::vector<std::string>& captures = {}) {
    network_.renew_serial();
    check_operators(graph);
    for (Graph::Constant& constant : graph.constants) add_constant(constant.name, taken(constant));
    for (const Graph::Input& input : graph.inputs) {
      if (!known_.has(input.name) || !constants_.contains(known_.find(input.name)))
        network_.inputs.push_back({input, known_.define(input.name), false, depth_ > 0});
    }
    for (const std::string& name : captures)
      network_.inputs.push_back({{name}, known_.define(name), false, true});
    add_constant("", std::make_shared<HostTensor>(TensorSpec{DType::float32, {0}}));
    absent_ = network_.constants.back().first;
    for (Graph::Node& given : graph.nodes) {
      const ops::Operator& op = ops::get_operator(given.op);
      const std::string& name = given.name.empty() && !given.outputs.empty() ? given.outputs[0] : given.name;
      Node& node =
          network_.nodes.emplace_back(Node{&op, fmt::format("{} '{}'", op.name(), name), given.attributes});
      with_context(node.label, [&] {
        op.controls ? connect_control(node, given) : connect(node, given, known_, absent_);
      });
    }
    if (graph.outputs.empty()) fail("the graph has no output");
    if (graph.outputs.size() > ops::kMaxOperands || network_.inputs.size() > ops::kMaxOperands)
      fail<Unsupported>("{} inputs or {} outputs are past the limit of {}", network_.inputs.size(),
                        graph.outputs.size(), ops::kMaxOperands);
    for (const std::string& name : graph.outputs)
      network_.outputs.push_back(with_context("outputs", [&] { return known_.find(name); }));
    network_.drop_unneeded();
    add_control_nodes(network_);
    network_.mark_host_inputs();
  }

 private:
  static std::shared_ptr<const HostTensor> taken(Graph::Constant& constant) {
    const std::uint64_t bytes =
        with_context(fmt::format("constant '{}'", constant.name), [&] { return constant.spec.bytes(); });
    if (!constant.remote && constant.data.size() != bytes)
      fail("constant '{}' has {} bytes, but {} takes {}", constant.name, constant.data.size(),
           to_string(constant.spec), bytes);
    const auto tensor = std::make_shared<HostTensor>();
    tensor->spec = std::move(constant.spec);
    tensor->data = std::move(constant.data);
    tensor->remote = std::move(constant.remote);
    return tensor;
  }

  /// A body shares the constants that it names, and takes the other tensors that it names as inputs.
  void connect_control(Node& node, Graph::Node& given) {
    if (depth_ == kMaxSubgraphDepth)
      fail<Unsupported>("subgraphs nest deeper than the limit of {}", kMaxSubgraphDepth);
    if (node.op->name() == "Loop" && given.inputs.size() < 2) given.inputs.resize(2);
    for (const std::string& name : given.inputs)
      node.inputs.push_back(name.empty() ? absent_ : known_.find(name));
    std::vector<std::pair<const Graph*, NameSet>> graphs;
    std::map<Id, std::string> captured;
    for (const ops::AttributeInfo& attribute :
         std::span(node.op->attributes).first(node.op->name() == "If" ? 2 : 1)) {
      const auto found = std::ranges::find(given.graph_attributes, attribute.name, &Graph::Subgraph::name);
      if (found == given.graph_attributes.end() || !found->graph)
        fail("the graph {} is missing", attribute.name);
      for (const std::string& name :
           graphs.emplace_back(found->graph.get(), outer_tensors(*found->graph)).second) {
        if (!constants_.contains(known_.find(name))) captured.emplace(known_.find(name), name);
      }
    }
    for (const auto& [id, name] : captured) node.inputs.push_back(id);
    node.captures = captured.size();
    for (const auto& [graph, outer] : graphs) {
      const auto body = std::make_shared<Network>();
      NetworkBuilder builder(*body, depth_ + 1);
      for (const std::string& name : outer) {
        if (const auto constant = constants_.find(known_.find(name)); constant != constants_.end())
          builder.add_constant(name, constant->second);
      }
      std::vector<std::string> captures;
      captures.reserve(captured.size());
      for (const auto& [id, name] : captured) captures.push_back(outer.contains(name) ? name : "");
      builder.build(*graph, captures);
      node.bodies.push_back({body, declared_specs(*graph)});
    }
    if (given.outputs.empty()) fail("has no outputs");
    for (const std::string& name : given.outputs) node.outputs.push_back(known_.define(name));
    check_control(node);
  }

  Network& network_;
  Names known_;
  int depth_;
  std::unordered_map<Id, std::shared_ptr<const HostTensor>> constants_;
  Id absent_ = 0;
};

}  // namespace

Network::Network(Graph graph) { NetworkBuilder(*this, 0).build(std::move(graph)); }

}  // namespace wgops::graph
