#include <algorithm>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "io/onnx.hpp"
#include "io/onnx_tensor.hpp"

namespace wgops::io {
namespace {

namespace fs = std::filesystem;
using onnx::AttributeProto;

std::string_view domain_of(const std::string& domain) {
  return domain.empty() ? "ai.onnx" : std::string_view(domain);
}

bool is_constant(const onnx::NodeProto& node) {
  return node.op_type() == "Constant" && domain_of(node.domain()) == "ai.onnx";
}

const onnx::NodeProto& only_node(const onnx::GraphProto& graph) {
  const auto count = graph.node_size() - std::ranges::count_if(graph.node(), is_constant);
  if (count != 1) fail<Unsupported>("the graph has {} nodes besides Constant, but must have one", count);
  return *std::ranges::find_if_not(graph.node(), is_constant);
}

std::int64_t opset_of(const onnx::ModelProto& model, const onnx::NodeProto& node) {
  for (const auto& opset : model.opset_import()) {
    if (domain_of(opset.domain()) == domain_of(node.domain())) return opset.version();
  }
  fail("truncated, or opset_import lacks the domain {}", domain_of(node.domain()));
}

Attribute read_attribute(const AttributeProto& attribute) {
  switch (attribute.type()) {
    case AttributeProto::INT:
      return attribute.i();
    case AttributeProto::FLOAT:
      return double{attribute.f()};
    case AttributeProto::STRING:
      return attribute.s();
    case AttributeProto::INTS:
      return Ints(attribute.ints().begin(), attribute.ints().end());
    case AttributeProto::FLOATS:
      return Floats(attribute.floats().begin(), attribute.floats().end());
    default:
      fail("attribute {} has the type {}, but must be a number, a string or a list of numbers",
           attribute.name(), AttributeProto::AttributeType_Name(attribute.type()));
  }
}

HostTensor read_constant(const onnx::NodeProto& node, const fs::path& folder) {
  if (node.attribute_size() != 1) fail("has {} attributes, but must have one", node.attribute_size());
  const AttributeProto& value = node.attribute(0);
  if (value.name() == "value") return from_proto(value.t(), folder);
  onnx::TensorProto tensor;
  tensor.set_data_type(value.name().starts_with("value_int") ? onnx::TensorProto::INT64
                                                             : onnx::TensorProto::FLOAT);
  if (value.name() == "value_int") {
    tensor.add_int64_data(value.i());
  } else if (value.name() == "value_float") {
    tensor.add_float_data(value.f());
  } else if (value.name() == "value_ints") {
    tensor.add_dims(value.ints_size());
    *tensor.mutable_int64_data() = value.ints();
  } else if (value.name() == "value_floats") {
    tensor.add_dims(value.floats_size());
    *tensor.mutable_float_data() = value.floats();
  } else {
    fail<Unsupported>("{} is not read", value.name());
  }
  return from_proto(tensor, folder);
}

/// Those that the node reads. An unused one may be of any type or size.
void read_constants(const onnx::GraphProto& graph, const fs::path& folder, Model& model) {
  const auto add = [&](const std::string& name, const auto& read) {
    if (std::ranges::count(model.inputs, name, &Model::Input::name) == 0) return;
    if (std::ranges::count(model.constants, name, &cases::NamedTensor::name) > 0)
      fail("constant '{}' is defined twice", name);
    model.constants.push_back({name, with_context(fmt::format("constant '{}'", name), read)});
  };
  for (const auto& tensor : graph.initializer())
    add(tensor.name(), [&] { return from_proto(tensor, folder); });
  for (const auto& node : graph.node()) {
    if (is_constant(node) && node.output_size() == 1)
      add(node.output(0), [&] { return read_constant(node, folder); });
  }
}

Model::Declaration read_declaration(const onnx::ValueInfoProto& info) {
  Model::Declaration declared{info.name()};
  const auto& tensor = info.type().tensor_type();
  if (tensor.elem_type() != onnx::TensorProto::UNDEFINED) {
    declared.dtype =
        with_context(fmt::format("input '{}'", info.name()), [&] { return onnx_dtype(tensor.elem_type()); });
  }
  if (tensor.has_shape()) {
    declared.shape.emplace();
    for (const auto& dim : tensor.shape().dim()) {
      declared.shape->push_back(dim.has_dim_value() ? std::max<std::int64_t>(dim.dim_value(), -1) : -1);
    }
  }
  return declared;
}

/// Upsample, and Resize before opset 11, had one way to map coordinates and no `roi`.
void modernise_resize(Attributes& attributes) {
  attributes.emplace("coordinate_transformation_mode", "asymmetric");
  attributes.emplace("nearest_mode", "legacy");
  if (const auto mode = attributes.find("mode");
      mode != attributes.end() && mode->second == Attribute("bilinear")) {
    mode->second = "linear";
  }
  const std::optional<double> height = get_float(attributes, "height_scale");
  const std::optional<double> width = get_float(attributes, "width_scale");
  if (height && width) {
    attributes["scales"] = Floats{1, 1, *height, *width};
    attributes.erase("height_scale");
    attributes.erase("width_scale");
  }
}

void read_node(const onnx::NodeProto& node, std::int64_t opset, Model& model) {
  std::string id = fmt::format("{}.{}", domain_of(node.domain()), node.op_type());
  const bool old_resize = id == "ai.onnx.Upsample" || (id == "ai.onnx.Resize" && opset < 11);
  if (id == "ai.onnx.Tile" && opset < 6)
    fail<Unsupported>("Tile of opset {} is not read; 6 and later are", opset);
  model.op = &ops::get_operator(old_resize ? "ai.onnx.Resize" : id);

  for (const AttributeProto& attribute : node.attribute()) {
    if (!model.attributes.emplace(attribute.name(), read_attribute(attribute)).second) {
      fail("attribute {} is given twice", attribute.name());
    }
  }
  if (old_resize) modernise_resize(model.attributes);

  std::vector<std::string_view> operands(model.op->inputs.size());
  std::ranges::transform(model.op->inputs, operands.begin(), &ops::Operand::name);
  for (const ops::AttributeInfo& attribute : model.op->attributes) {
    if (attribute.is_operand && (!old_resize || attribute.name == "scales"))
      operands.push_back(attribute.name);
  }
  if (node.input_size() > std::ssize(operands) || node.output_size() != std::ssize(model.op->outputs)) {
    fail("{} has {} inputs and {} outputs, but takes {} and gives {}", node.op_type(), node.input_size(),
         node.output_size(), fmt::join(operands, ", "), model.op->outputs.size());
  }
  for (int i = 0; i < node.input_size(); ++i) {
    if (!node.input(i).empty()) model.inputs.push_back({node.input(i), std::string(operands[i])});
  }
  model.outputs.assign(node.output().begin(), node.output().end());
}

}  // namespace

Model read_model(const fs::path& path) {
  return with_context(path.string(), [&] {
    onnx::ModelProto proto;
    read_proto(path, proto, "an ONNX model");
    if (!proto.has_graph()) fail("truncated, or not an ONNX model: it has no graph");
    Model model{.file = path.string()};
    const onnx::NodeProto& node = only_node(proto.graph());
    read_node(node, opset_of(proto, node), model);
    for (const auto& input : proto.graph().input()) model.graph_inputs.push_back(read_declaration(input));
    read_constants(proto.graph(), path.parent_path(), model);
    return model;
  });
}

}  // namespace wgops::io
