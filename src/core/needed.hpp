#pragma once

#include <wgops/graph.hpp>

#include <string>
#include <unordered_set>

/// What a graph's outputs depend on.
namespace wgops {

using NameSet = std::unordered_set<std::string>;

/// The outputs, and every tensor that they are computed from. A node also reads what its subgraphs do.
NameSet needed_tensors(const Graph& graph);
/// What a subgraph reads from the graphs around it.
NameSet outer_tensors(const Graph& subgraph);
bool is_needed(const Graph::Node& node, const NameSet& needed);

/// Puts each node after those that it reads, and otherwise keeps their order. Nodes in a cycle go last.
void sort_nodes(Graph& graph);

/// Makes these the outputs, unless there are none. Throws for a name that the graph lacks.
void select_outputs(Graph& graph, const std::vector<std::string>& names);

}  // namespace wgops
