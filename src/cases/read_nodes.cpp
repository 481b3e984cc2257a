#include "cases/read_nodes.hpp"

namespace wgops::cases {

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

}  // namespace wgops::cases
