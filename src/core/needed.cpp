#include "core/needed.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <ranges>
#include <unordered_map>

#include "core/fail.hpp"

namespace wgops {

NameSet outer_tensors(const Graph& subgraph) {
  NameSet names = needed_tensors(subgraph);
  for (const Graph::Input& input : subgraph.inputs) names.erase(input.name);
  for (const Graph::Constant& constant : subgraph.constants) names.erase(constant.name);
  for (const Graph::Node& node : subgraph.nodes) {
    for (const std::string& name : node.outputs) names.erase(name);
  }
  return names;
}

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
      needed.merge(subgraph.graph ? outer_tensors(*subgraph.graph) : NameSet());
  }
  return needed;
}

void sort_nodes(Graph& graph) {
  std::vector<Graph::Node>& nodes = graph.nodes;
  std::unordered_map<std::string_view, std::size_t> makers;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) makers.emplace(name, i);
  }
  makers.erase("");

  std::vector<std::vector<std::size_t>> readers(nodes.size());
  std::vector<std::size_t> awaited(nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const auto await = [&](const std::string& name) {
      const auto maker = makers.find(name);
      if (maker == makers.end()) return;
      readers[maker->second].push_back(i);
      ++awaited[i];
    };
    std::ranges::for_each(nodes[i].inputs, await);
    for (const Graph::Subgraph& subgraph : nodes[i].graph_attributes)
      std::ranges::for_each(outer_tensors(*subgraph.graph), await);
    if (awaited[i] == 0) ready.push(i);
  }

  std::vector<Graph::Node> sorted;
  sorted.reserve(nodes.size());
  while (!ready.empty()) {
    const std::size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[next]));
    for (const std::size_t reader : readers[next]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (awaited[i] > 0) sorted.push_back(std::move(nodes[i]));
  }
  nodes = std::move(sorted);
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
