#include "core/needed.hpp"

#include <algorithm>
#include <ranges>

#include "core/fail.hpp"

namespace wgops {

bool is_needed(const Graph::Node& node, const NameSet& needed) {
  return std::ranges::any_of(node.outputs, [&](const std::string& name) { return needed.contains(name); });
}

NameSet needed_tensors(const Graph& graph) {
  NameSet needed(graph.outputs.begin(), graph.outputs.end());
  for (const Graph::Node& node : std::views::reverse(graph.nodes)) {
    if (!is_needed(node, needed)) continue;
    for (const std::string& name : node.inputs) {
      if (!name.empty()) needed.insert(name);
    }
    for (const Graph::Subgraph& subgraph : node.graph_attributes)
      needed.merge(needed_tensors(*subgraph.graph));
  }
  return needed;
}

void select_outputs(Graph& graph, const std::vector<std::string>& names) {
  if (names.empty()) return;
  std::unordered_set<std::string_view> known(graph.outputs.begin(), graph.outputs.end());
  for (const Graph::Input& input : graph.inputs) known.insert(input.name);
  for (const Graph::Constant& constant : graph.constants) known.insert(constant.name);
  for (const Graph::Node& node : graph.nodes) known.insert(node.outputs.begin(), node.outputs.end());
  for (const std::string& name : names) {
    if (name.empty() || !known.contains(name))
      fail("the model has no output '{}', nor an inner tensor of that name; it has {}", name,
           fmt::join(graph.outputs, ", "));
  }
  graph.outputs = names;
}

}  // namespace wgops
