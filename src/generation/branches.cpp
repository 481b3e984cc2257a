#include "generation/branches.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/fail.hpp"
#include "core/needed.hpp"
#include "generation/node_list.hpp"
#include "graph/plan.hpp"
#include "ops/host_operand.hpp"

namespace wgops::generation {
namespace {

bool is_if(const Graph::Node& node) { return is_one_of(node, {"If"}) && node.inputs.size() == 1; }

/// What follows from the mask and small constants, with the conditions among that as its outputs.
Graph conditions_of_mask(const Graph& decoder) {
  Graph part;
  NameSet known{""};
  for (const Graph::Input& input : decoder.inputs) {
    if (input.name == "attention_mask" && known.insert(input.name).second)
      part.inputs.push_back({input.name, input.dtype});
  }
  for (const Graph::Constant& constant : decoder.constants) {
    if (constant.spec.elements() <= ops::kMaxHostOperandElements && known.insert(constant.name).second)
      part.constants.push_back(constant);
  }
  for (const Graph::Node& node : decoder.nodes) {
    if (!std::ranges::all_of(node.inputs, [&](const std::string& name) { return known.contains(name); }))
      continue;
    if (is_if(node) && !node.inputs[0].empty()) part.outputs.push_back(node.inputs[0]);
    if (!node.graph_attributes.empty()) continue;
    part.nodes.push_back(node);
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  return part;
}

/// The conditions that the host can work out, by name.
std::unordered_map<std::string, bool> decide(const Graph& decoder, std::int64_t length) {
  Graph part = conditions_of_mask(decoder);
  if (part.outputs.empty()) return {};
  const graph::Network network(std::move(part));
  if (network.is_segmented() || std::ranges::any_of(network.inputs, &graph::Input::on_host)) return {};
  Request request;
  for (const graph::Input& mask : network.inputs) request.inputs.push_back({mask.dtype, {1, length}});
  const graph::Resolved resolved = graph::resolve(network, request);
  std::unordered_map<std::string, bool> decided;
  for (const graph::Id id : network.outputs) {
    const auto& value = resolved.tensors[id].data;
    if (value && !value->remote && value->spec.elements() == 1)
      decided.emplace(network.names[id], value->bits(0) != 0);
  }
  return decided;
}

/// Null if it is missing, does not fit the node, or has subgraphs of its own.
const Graph* plain_branch(const Graph::Node& node, bool condition) {
  const auto found = std::ranges::find(node.graph_attributes, condition ? "then_branch" : "else_branch",
                                       &Graph::Subgraph::name);
  const Graph* branch = found != node.graph_attributes.end() ? found->graph.get() : nullptr;
  const auto is_plain = [](const Graph::Node& inner) { return inner.graph_attributes.empty(); };
  return branch != nullptr && branch->inputs.empty() && branch->outputs.size() >= node.outputs.size() &&
                 std::ranges::all_of(branch->nodes, is_plain)
             ? branch
             : nullptr;
}

/// The branch's own tensors get a prefix, since two branches may use one name.
void append_branch(Graph& decoder, const Graph& branch, const std::vector<std::string>& outputs,
                   const std::string& prefix) {
  NameSet own;
  const auto renamed = [&](const std::string& name) {
    return !name.empty() && own.contains(name) ? prefix + name : name;
  };
  for (const Graph::Constant& constant : branch.constants) {
    own.insert(constant.name);
    decoder.constants.emplace_back(constant).name = renamed(constant.name);
  }
  for (const Graph::Node& inner : branch.nodes) {
    Graph::Node& node = decoder.nodes.emplace_back(inner);
    std::ranges::transform(inner.inputs, node.inputs.begin(), renamed);
    own.insert(inner.outputs.begin(), inner.outputs.end());
    std::ranges::transform(inner.outputs, node.outputs.begin(), renamed);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i)
    decoder.nodes.push_back({"Identity", {renamed(branch.outputs[i])}, {outputs[i]}});
}

}  // namespace

void take_branches(Graph& decoder, std::int64_t length) {
  if (std::ranges::none_of(decoder.nodes, is_if)) return;
  const std::unordered_map<std::string, bool> decided = decide(decoder, length);
  std::size_t taken = 0;
  for (Graph::Node& node : std::exchange(decoder.nodes, {})) {
    const auto condition = is_if(node) ? decided.find(node.inputs[0]) : decided.end();
    if (const Graph* branch = condition != decided.end() ? plain_branch(node, condition->second) : nullptr) {
      append_branch(decoder, *branch, node.outputs, fmt::format("generator/branch#{}/", taken++));
    } else {
      decoder.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace wgops::generation
