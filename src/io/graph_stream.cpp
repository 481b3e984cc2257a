#include <nlohmann/json.hpp>

#include <ostream>

#include "core/fail.hpp"
#include "io/onnx.hpp"

namespace wgops::io {
namespace {

using Json = nlohmann::json;

struct AttributeJson {
  template <class T>
  Json operator()(const T& value) const {
    return value;
  }
  /// As text, since JSON has no infinity.
  Json operator()(double value) const { return {{"$float", fmt::to_string(value)}}; }
  Json operator()(const Floats& values) const {
    Json list = Json::array();
    for (const double value : values) list.push_back((*this)(value));
    return list;
  }
};

}  // namespace

void write_graph(const Graph& graph, std::ostream& stream) {
  Json header{{"inputs", Json::array()},
              {"constants", Json::array()},
              {"nodes", Json::array()},
              {"outputs", graph.outputs}};
  for (const Graph::Input& input : graph.inputs) {
    Json shape = input.shape ? Json::array() : Json();
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>{}))
      shape.push_back(std::visit(AttributeJson{}, dimension));
    header["inputs"].push_back(Json::array({input.name, dtype_name(input.dtype), shape}));
  }
  for (const Graph::Constant& constant : graph.constants)
    header["constants"].push_back(Json::array(
        {constant.name, dtype_name(constant.spec.dtype), constant.spec.shape, constant.data.size()}));
  for (const Graph::Node& node : graph.nodes) {
    Json attributes = Json::object();
    for (const auto& [name, value] : node.attributes) attributes[name] = std::visit(AttributeJson{}, value);
    header["nodes"].push_back(Json::array({node.op, node.inputs, node.outputs, attributes, node.name}));
  }
  stream << header.dump(-1, ' ', true, Json::error_handler_t::replace) << '\n';
  for (const Graph::Constant& constant : graph.constants)
    stream.write(reinterpret_cast<const char*>(constant.data.data()), std::ssize(constant.data));
}

}  // namespace wgops::io
