#pragma once

#include <wgops/graph.hpp>

#include "cases/json.hpp"

namespace wgops::cases {

std::vector<std::string> read_names(const std::optional<Json>& list);
/// An object's members as attributes. Empty if there is no object.
Attributes read_attributes(const std::optional<Json>& object);
/// A list of {"op", "inputs", "outputs", "attrs", "name"}.
std::vector<Graph::Node> read_nodes(const Json& nodes);

}  // namespace wgops::cases
