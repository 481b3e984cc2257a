#pragma once

#include <wgops/graph.hpp>

#include "cases/json.hpp"
#include "cases/read_tensor.hpp"

namespace wgops::cases {

/// An object's members as attributes. Empty if there is no object.
Attributes read_attributes(const std::optional<Json>& object);
/// A list of {"op", "inputs", "outputs", "attrs", "name"}.
std::vector<Graph::Node> read_nodes(const Json& nodes);
/// The graph of a case, whose own inputs and outputs are the graph's, in order of name.
Graph read_graph(const Json& entry, TensorReader& tensors);

}  // namespace wgops::cases
