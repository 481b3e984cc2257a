#include "runtime/describe.hpp"

#include <unordered_map>

#include "core/fail.hpp"
#include "core/graph_json.hpp"
#include "core/needed.hpp"
#include "ops/operator.hpp"

namespace wgops {
namespace {

/// Counts what the outputs need, in subgraphs too.
void count_contents(const Graph& graph, ModelInfo& info) {
  const NameSet needed = needed_tensors(graph);
  for (const Graph::Constant& constant : graph.constants) {
    if (!needed.contains(constant.name)) continue;
    info.weight_bytes +=
        with_context(fmt::format("constant '{}'", constant.name), [&] { return constant.spec.bytes(); });
  }
  for (const Graph::Node& node : graph.nodes) {
    if (!is_needed(node, needed)) continue;
    ++info.operators[node.op];
    for (const Graph::Subgraph& subgraph : node.graph_attributes) count_contents(*subgraph.graph, info);
  }
}

std::string value_json(const ModelInfo::Value& value) {
  return fmt::format(R"({{"name":{},"dtype":{},"shape":{},"has_default":{}}})", json_string(value.name),
                     value.dtype ? json_string(dtype_name(*value.dtype)) : "null", json_shape(value.shape),
                     value.has_default);
}

}  // namespace

ModelInfo Model::describe(const Graph& graph) {
  ModelInfo info{.opsets = graph.opsets, .notices = graph.notices};
  std::unordered_set<std::string_view> constants;
  for (const Graph::Constant& constant : graph.constants) constants.insert(constant.name);
  for (const Graph::Input& input : graph.inputs)
    info.inputs.push_back({input.name, input.dtype, input.shape, constants.contains(input.name)});

  std::unordered_map<std::string_view, const Graph::Input*> declared;
  for (const Graph::Input& output : graph.declared_outputs) declared.emplace(output.name, &output);
  for (const std::string& name : graph.outputs) {
    ModelInfo::Value& output = info.outputs.emplace_back(ModelInfo::Value{name});
    if (const auto found = declared.find(name); found != declared.end())
      output = {name, found->second->dtype, found->second->shape};
  }

  count_contents(graph, info);
  for (const auto& [op, count] : info.operators) {
    if (ops::find_operator(op) == nullptr) info.lacking.push_back(op);
  }
  return info;
}

std::string runtime::info_json(const ModelInfo& info) {
  const auto number = [](auto value) { return fmt::to_string(value); };
  return fmt::format(R"({{"format":"wgops-info","version":1,"inputs":{},"outputs":{},"opsets":{},)"
                     R"("weight_bytes":{},"operators":{},"lacking":{},"notices":{}}})",
                     json_list(info.inputs, value_json), json_list(info.outputs, value_json),
                     json_object(info.opsets, number), info.weight_bytes, json_object(info.operators, number),
                     json_list(info.lacking, json_string), json_list(info.notices, json_string));
}

}  // namespace wgops
