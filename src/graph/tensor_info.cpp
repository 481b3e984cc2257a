// What a run's inputs tell of a network's tensors.
#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "graph/network.hpp"
#include "ops/host_operand.hpp"

namespace wgops::graph {
namespace {

std::string declaration_text(const Input& input) {
  if (!input.shape) return std::string(dtype_name(input.dtype));
  std::vector<std::string> extents;
  for (const Dimension& dimension : *input.shape) {
    const std::string text = std::visit([](const auto& held) { return fmt::to_string(held); }, dimension);
    extents.push_back(text.empty() ? "?" : text);
  }
  return fmt::format("{}[{}]", dtype_name(input.dtype), fmt::join(extents, ", "));
}

/// A name may stand for two extents, as exporters use them and ONNX Runtime allows.
void check_declared(const Input& input, const TensorSpec& spec) {
  const auto suits = [](const Dimension& dimension, std::int64_t extent) {
    return std::holds_alternative<std::string>(dimension) || std::get<std::int64_t>(dimension) == extent;
  };
  if (input.inner) return;
  if (spec.dtype != input.dtype || (input.shape && !std::ranges::equal(*input.shape, spec.shape, suits)))
    fail("input '{}' is {}, but the model declares {}", input.name, to_string(spec), declaration_text(input));
}

/// The numbers in the declared shape, where that is fixed, and otherwise as a scalar or a list.
HostTensor host_input(const Input& input, const Attributes& values) {
  if (!values.contains(input.name)) fail("input '{}' is missing", input.name);
  HostTensor tensor = ops::to_tensor(values, input.name, input.dtype);
  const Attribute& value = values.find(input.name)->second;
  if (std::holds_alternative<std::int64_t>(value) || std::holds_alternative<double>(value))
    tensor.spec.shape = {};
  if (!input.shape) return tensor;
  TensorSpec declared{input.dtype};
  for (const Dimension& dimension : *input.shape) {
    const auto* extent = std::get_if<std::int64_t>(&dimension);
    declared.shape.push_back(extent != nullptr ? *extent : 1);
  }
  const auto open = std::ranges::find_if(
      *input.shape, [](const Dimension& d) { return std::holds_alternative<std::string>(d); });
  if (open != input.shape->end() && declared.elements() > 0)
    declared.shape[open - input.shape->begin()] =
        static_cast<std::int64_t>(tensor.spec.elements() / declared.elements());
  if (declared.elements() == tensor.spec.elements()) tensor.spec = declared;
  return tensor;
}

}  // namespace

void check_host_input(const Input& input, const TensorSpec& spec) {
  check_declared(input, spec);
  if (spec.elements() > ops::kMaxHostOperandElements)
    fail<Unsupported>("input '{}' is {}, but the host must read it, and reads {} numbers at most", input.name,
                      to_string(spec), ops::kMaxHostOperandElements);
}

std::vector<TensorInfo> given_tensors(const Network& network, const Request& request) {
  const std::vector<std::string> on_device = network.device_input_names();
  if (request.inputs.size() != on_device.size())
    fail("got {} inputs, but the model has {}", request.inputs.size(), on_device);
  for (const auto& [name, value] : request.attributes) {
    const auto input = std::ranges::find(network.inputs, name, &Input::value_name);
    if (input == network.inputs.end() || !input->on_host) fail("'{}' is no input that the host reads", name);
  }
  std::vector<TensorInfo> tensors(network.names.size());
  for (const auto& [id, tensor] : network.constants) tensors[id] = {tensor->spec, tensor};
  for (const auto& [id, spec] : network.weights) tensors[id] = {spec};
  auto spec = request.inputs.begin();
  for (const Input& input : network.inputs) {
    TensorInfo& info = tensors[input.id];
    if (input.in_request()) info.spec = *spec++;
    if (input.on_host) {
      HostTensor values = input.inner
                              ? ops::to_tensor(request.attributes, input.value_name(), info.spec.dtype)
                              : host_input(input, request.attributes);
      if (input.inner) values.spec = info.spec;
      info.spec = values.spec;
      info.data = std::make_shared<const HostTensor>(std::move(values));
    }
    check_declared(input, info.spec);
  }
  return tensors;
}

Request node_request(const Network& network, const Node& node, const std::vector<TensorInfo>& tensors) {
  return with_context(node.label, [&] {
    Request request{.op = std::string(node.op->id), .attributes = node.attributes};
    request.inputs.reserve(node.inputs.size());
    for (const Id id : node.inputs) request.inputs.push_back(tensors[id].spec);
    for (const auto& [operand, id] : node.host_operands) {
      if (tensors[id].data) {
        add_host_operand(request.attributes, *operand, *tensors[id].data);
      } else if (!operand->is_scalar) {
        fail<Unsupported>("the host must know {}, but '{}' takes more than arithmetic on at most {} numbers",
                          operand->name, network.names[id], ops::kMaxHostOperandElements);
      }
    }
    request.outputs = ops::infer_unlabelled(*node.op, request);
    if (request.outputs.size() != node.outputs.size())
      fail("has {} outputs, but gives {}", node.outputs.size(), request.outputs.size());
    return request;
  });
}

}  // namespace wgops::graph
