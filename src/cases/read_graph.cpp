#include "cases/read_graph.hpp"

#include "core/fail.hpp"

namespace wgops::cases {
namespace {

/// Constants are made when the file is read, unlike inputs.
constexpr std::uint64_t kMaxConstantBytes = 1 << 20;

std::vector<std::string> read_names(const std::optional<Json>& list) {
  std::vector<std::string> names(list ? list->size() : 0);
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = list->item(i).string();
  return names;
}

}  // namespace

Attributes read_attributes(const std::optional<Json>& object) {
  Attributes attributes;
  if (!object) return attributes;
  for (const std::string& name : object->keys()) attributes[name] = object->at(name).attribute();
  return attributes;
}

std::vector<Graph::Node> read_nodes(const Json& nodes) {
  std::vector<Graph::Node> result;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Json node = nodes.item(i);
    const std::optional<Json> name = node.find("name");
    result.push_back({node.at("op").string(), read_names(node.find("inputs")), read_names(node.at("outputs")),
                      read_attributes(node.find("attrs")), name ? name->string() : ""});
  }
  return result;
}

Graph read_graph(const Json& entry, TensorReader& tensors) {
  const Json given = entry.at("graph");
  Graph graph{.nodes = read_nodes(given.at("nodes")), .outputs = entry.at("outputs").keys()};
  for (const std::string& name : entry.at("inputs").keys()) {
    const TensorSpec spec = TensorReader::spec(entry.at("inputs").at(name));
    graph.inputs.push_back({name, spec.dtype, std::vector<Dimension>(spec.shape.begin(), spec.shape.end())});
  }
  const std::optional<Json> constants = given.find("constants");
  std::uint64_t bytes = 0;
  for (const std::string& name : constants ? constants->keys() : std::vector<std::string>{}) {
    const Json tensor = constants->at(name);
    const TensorSpec spec = TensorReader::spec(tensor);
    bytes += spec.bytes();
    if (bytes > kMaxConstantBytes)
      fail<Unsupported>("{} takes the constants past {} bytes: make it an input", tensor.path(),
                        kMaxConstantBytes);
    graph.constants.push_back(
        {name, spec, make_tensor(spec, tensors.contents(tensor, spec, graph.constants.size())).data});
  }
  return graph;
}

}  // namespace wgops::cases
