#pragma once

#include <wgops/graph.hpp>

#include <functional>

#include "core/json.hpp"

/// The one JSON form of a graph, which case files and the web package share:
///
///     {"inputs": {NAME: {"dtype", "shape"}}, "constants": {NAME: {"dtype", "shape", ...}},
///      "nodes": [{"op", "inputs", "outputs", "attrs", "name", "tensors", "graphs"}], "outputs": [NAME]}
///
/// Where their order matters, tensors are a list, each with its "name". A constant's bytes travel apart.
namespace wgops {

std::vector<std::string> read_names(const std::optional<Json>& list);
/// An object's members as attributes. Empty if there is no object.
Attributes read_attributes(const std::optional<Json>& object);
/// {"dtype", "shape"}.
TensorSpec read_spec(const Json& tensor);

/// Gives a constant, which has its name and spec, its bytes.
using ReadBytes = std::function<void(const Json& given, Graph::Constant& constant)>;
Graph graph_from_json(const Json& graph, const ReadBytes& read_bytes);

std::string json_attribute(const Attribute& value);
std::string json_shape(const std::optional<std::vector<Dimension>>& shape);

}  // namespace wgops
