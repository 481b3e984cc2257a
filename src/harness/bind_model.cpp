#include "harness/bind_model.hpp"

#include <algorithm>

#include "cases/case.hpp"
#include "core/fail.hpp"
#include "graph/plan.hpp"
#include "ops/host_operand.hpp"
#include "ops/operand_names.hpp"

namespace wgops::harness {
namespace {

using cases::NamedTensor;

bool has_input(const Graph& graph, const std::string& name) {
  return std::ranges::count(graph.inputs, name, &Graph::Input::name) > 0;
}
bool has_constant(const Graph& graph, const std::string& name) {
  return std::ranges::count(graph.constants, name, &Graph::Constant::name) > 0;
}

/// The graph's name for what the user calls `name`.
std::string graph_name(const Graph& graph, const std::string& name) {
  if (has_input(graph, name) || has_constant(graph, name)) return name;
  if (graph.nodes.size() == 1) {
    const Graph::Node& node = graph.nodes[0];
    const std::optional<std::size_t> position = find_node_input(ops::get_operator(node.op), name);
    if (position && *position < node.inputs.size() && !node.inputs[*position].empty())
      return node.inputs[*position];
  }
  std::vector<std::string_view> known(graph.inputs.size());
  std::ranges::transform(graph.inputs, known.begin(), &Graph::Input::name);
  fail("the model has no input '{}'; it has {}", name, fmt::join(known, ", "));
}

/// A picture is (H, W, C), and a model usually takes a batch of them.
void add_batch_axis(const graph::Input& input, NamedTensor& given) {
  Shape& shape = given.tensor.spec.shape;
  if (given.is_picture && input.shape && input.shape->size() == shape.size() + 1)
    shape.insert(shape.begin(), 1);
}

}  // namespace

std::string label_of(const graph::Network& network) {
  return std::string(network.nodes.size() == 1 ? network.nodes[0].op->id : cases::kGraphOp);
}

cases::Call bind_model(Graph graph, std::vector<NamedTensor> tensors, const Attributes& values) {
  for (auto given = tensors.begin(); given != tensors.end(); ++given) {
    given->name = graph_name(graph, given->name);
    if (std::ranges::count(tensors.begin(), given, given->name, &NamedTensor::name) > 0)
      fail("input '{}' is given twice", given->name);
    std::erase_if(graph.constants,
                  [&](const Graph::Constant& constant) { return constant.name == given->name; });
    if (!has_input(graph, given->name)) graph.inputs.push_back({given->name, given->tensor.spec.dtype});
  }
  cases::Call call;
  for (const auto& [name, value] : values) {
    (graph.nodes.size() == 1 && !has_input(graph, name) ? graph.nodes[0].attributes
                                                        : call.request.attributes)[name] = value;
  }
  call.network = std::make_shared<const graph::Network>(std::move(graph));
  call.request.op = label_of(*call.network);
  for (const graph::Input& input : call.network->inputs) {
    const auto given = std::ranges::find(tensors, input.name, &NamedTensor::name);
    if (given == tensors.end()) {
      if (!input.on_host) fail("input '{}' is missing", input.name);
    } else if (input.on_host) {
      check_host_input(input, given->tensor.spec);
      if (!call.request.attributes.emplace(input.name, ops::to_attribute(given->tensor)).second)
        fail("input '{}' is given twice", input.name);
    } else {
      add_batch_axis(input, *given);
      call.request.inputs.push_back(given->tensor.spec);
      call.inputs.push_back(std::move(given->tensor));
    }
  }
  // Only a run tells a segmented network's outputs.
  given_tensors(*call.network, call.request);
  if (!call.network->is_segmented())
    call.request.outputs = graph::resolve(*call.network, call.request).outputs;
  return call;
}

}  // namespace wgops::harness
