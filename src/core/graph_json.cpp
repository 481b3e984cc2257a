#include "core/graph_json.hpp"

#include <cmath>
#include <limits>

#include "core/fail.hpp"

namespace wgops {
namespace {

/// The members of an object, or the items of a list that each have a "name".
std::vector<std::pair<std::string, Json>> named_items(const std::optional<Json>& given) {
  std::vector<std::pair<std::string, Json>> items;
  if (!given) return items;
  if (given->is_array()) {
    for (std::size_t i = 0; i < given->size(); ++i)
      items.emplace_back(given->item(i).at("name").string(), given->item(i));
  } else {
    for (const std::string& name : given->keys()) items.emplace_back(name, given->at(name));
  }
  return items;
}

DType read_dtype(const Json& tensor) {
  const Json dtype = tensor.at("dtype");
  const std::string name = dtype.string();
  return with_context(dtype.path(), [&] { return parse_dtype(name); });
}

std::vector<Graph::Input> read_declarations(const std::optional<Json>& given) {
  std::vector<Graph::Input> declarations;
  for (const auto& [name, tensor] : named_items(given)) {
    Graph::Input& declared = declarations.emplace_back(Graph::Input{name, read_dtype(tensor)});
    const std::optional<Json> shape = tensor.find("shape");
    if (!shape) continue;
    std::vector<Dimension>& dimensions = declared.shape.emplace(shape->size());
    for (std::size_t axis = 0; axis < dimensions.size(); ++axis) {
      const Json extent = shape->item(axis);
      dimensions[axis] = extent.is_string() ? Dimension(extent.string()) : Dimension(extent.integer());
    }
  }
  return declarations;
}

std::vector<Graph::Constant> read_constants(const std::optional<Json>& given, const ReadBytes& read_bytes) {
  std::vector<Graph::Constant> constants;
  for (const auto& [name, tensor] : named_items(given)) {
    read_bytes(tensor, constants.emplace_back(Graph::Constant{name, read_spec(tensor)}));
  }
  return constants;
}

Graph::Node read_node(const Json& given, const ReadBytes& read_bytes) {
  Graph::Node node{given.at("op").string(), read_names(given.find("inputs")),
                   read_names(given.at("outputs"))};
  if (const std::optional<Json> name = given.find("name")) node.name = name->string();
  if (const std::optional<Json> attributes = given.find("attrs")) {
    for (const std::string& name : attributes->keys())
      node.attributes[name] = attributes->at(name).attribute(std::numeric_limits<std::size_t>::max());
  }
  node.tensor_attributes = read_constants(given.find("tensors"), read_bytes);
  for (const auto& [name, graph] : named_items(given.find("graphs")))
    node.graph_attributes.push_back(
        {name, std::make_shared<const Graph>(graph_from_json(graph, read_bytes))});
  return node;
}

struct AttributeText {
  std::string operator()(std::int64_t value) const { return fmt::to_string(value); }
  std::string operator()(const std::string& value) const { return json_string(value); }
  /// With an exponent, so that it is read as a float. JSON has no number for the rest.
  std::string operator()(double value) const {
    if (std::isfinite(value)) return fmt::format("{:.16e}", value);
    if (std::isnan(value)) return R"("NaN")";
    return value > 0 ? R"("Infinity")" : R"("-Infinity")";
  }
  template <class Number>
  std::string operator()(const std::vector<Number>& values) const {
    return json_list(values, *this);
  }
};

}  // namespace

std::vector<std::string> read_names(const std::optional<Json>& list) {
  std::vector<std::string> names(list ? list->size() : 0);
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = list->item(i).string();
  return names;
}

Attributes read_attributes(const std::optional<Json>& object) {
  Attributes attributes;
  if (!object) return attributes;
  for (const std::string& name : object->keys()) attributes[name] = object->at(name).attribute();
  return attributes;
}

TensorSpec read_spec(const Json& tensor) { return {read_dtype(tensor), tensor.at("shape").integers()}; }

Graph graph_from_json(const Json& given, const ReadBytes& read_bytes) {
  Graph graph{.inputs = read_declarations(given.find("inputs")),
              .constants = read_constants(given.find("constants"), read_bytes),
              .outputs = read_names(given.find("outputs"))};
  const Json nodes = given.at("nodes");
  graph.nodes.reserve(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) graph.nodes.push_back(read_node(nodes.item(i), read_bytes));
  return graph;
}

std::string json_attribute(const Attribute& value) { return std::visit(AttributeText{}, value); }

std::string json_shape(const std::optional<std::vector<Dimension>>& shape) {
  if (!shape) return "null";
  return json_list(*shape, [](const Dimension& dimension) { return std::visit(AttributeText{}, dimension); });
}

}  // namespace wgops
