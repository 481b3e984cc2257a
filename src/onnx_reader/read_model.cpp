#include <wgops/model.hpp>

#include <algorithm>
#include <set>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "graph/network.hpp"
#include "onnx_reader/tensor.hpp"
#include "ops/host_operand.hpp"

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

std::string operator_id(const onnx::NodeProto& node) {
  const std::string id = fmt::format("{}.{}", domain_of(node.domain()), node.op_type());
  return id == "ai.onnx.Upsample" ? "ai.onnx.Resize" : id;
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

/// Those that are used. Another may be of any type or size. Each is freed from the model once it is read.
void read_constants(onnx::GraphProto& proto, const fs::path& folder, Graph& graph) {
  std::set<std::string> used(graph.outputs.begin(), graph.outputs.end());
  for (const Graph::Node& node : graph.nodes) used.insert(node.inputs.begin(), node.inputs.end());
  for (const Graph::Input& input : graph.inputs) used.insert(input.name);
  const auto add = [&](const std::string& name, const auto& read) {
    if (!used.contains(name)) return;
    HostTensor tensor = with_context(fmt::format("constant '{}'", name), read);
    graph.constants.push_back({name, std::move(tensor.spec), std::move(tensor.data)});
  };
  for (auto& tensor : *proto.mutable_initializer()) {
    add(tensor.name(), [&] { return from_proto(tensor, folder); });
    std::string().swap(*tensor.mutable_raw_data());
  }
  for (const auto& node : proto.node()) {
    if (is_constant(node) && node.output_size() == 1)
      add(node.output(0), [&] { return read_constant(node, folder); });
  }
}

Graph::Input read_declaration(const onnx::ValueInfoProto& info) {
  if (!info.type().has_tensor_type()) fail<Unsupported>("it is no tensor");
  const auto& tensor = info.type().tensor_type();
  Graph::Input declared{info.name(), onnx_dtype(tensor.elem_type())};
  if (!tensor.has_shape()) return declared;
  declared.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      declared.shape->emplace_back(dim.dim_value());
    } else {
      // Some exporters give every open extent one of these names.
      declared.shape->emplace_back(dim.dim_param() == "?" || dim.dim_param() == "None" ? ""
                                                                                       : dim.dim_param());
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

void modernise(Graph::Node& node, const onnx::NodeProto& proto, std::int64_t opset) {
  const std::string& type = proto.op_type();
  if ((type == "Tile" && opset < 6) || (type == "Pad" && opset < 2) || (type == "PRelu" && opset < 7))
    fail<Unsupported>("opset {} gave it another meaning, which is not read", opset);
  if (type == "Upsample" || (type == "Resize" && opset < 11)) {
    modernise_resize(node.attributes);
    if (node.inputs.size() > 1) node.inputs.insert(node.inputs.begin() + 1, "");
  }
  if (type == "Pad" && node.attributes.contains("value"))
    node.attributes["constant_value"] = node.attributes.extract("value").mapped();
  if (type == "Concat" && opset < 4) node.attributes.emplace("axis", 1);
  if (opset >= 7) return;
  node.attributes.erase("consumed_inputs");
  node.attributes.erase("broadcast");
}

Graph::Node read_node(const onnx::NodeProto& proto, std::int64_t opset, const fs::path& folder) {
  Graph::Node node{operator_id(proto),
                   {proto.input().begin(), proto.input().end()},
                   {proto.output().begin(), proto.output().end()},
                   {},
                   proto.name()};
  for (const AttributeProto& attribute : proto.attribute()) {
    if (node.attributes.contains(attribute.name())) fail("attribute {} is given twice", attribute.name());
    if (proto.op_type() == "ConstantOfShape" && attribute.name() == "value") {
      add_host_operand(node.attributes,
                       ops::AttributeInfo{.name = "value", .is_scalar = true, .gives_dtype = true},
                       from_proto(attribute.t(), folder));
    } else {
      node.attributes[attribute.name()] = read_attribute(attribute);
    }
  }
  modernise(node, proto, opset);
  return node;
}

Graph read_graph(onnx::ModelProto& model, const fs::path& folder) {
  if (!model.has_graph()) fail("truncated, or not an ONNX model: it has no graph");
  onnx::GraphProto& proto = *model.mutable_graph();
  // First, since an operator that we lack may well have attributes and inputs that we cannot read.
  Graph graph;
  for (const auto& node : proto.node()) graph.nodes.push_back({operator_id(node)});
  graph::check_operators(graph);

  graph.nodes.clear();
  for (const auto& node : proto.node()) {
    if (is_constant(node)) continue;
    const std::string label =
        fmt::format("{} '{}'", node.op_type(),
                    node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name());
    graph.nodes.push_back(
        with_context(label, [&] { return read_node(node, opset_of(model, node), folder); }));
  }
  for (const auto& input : proto.input())
    graph.inputs.push_back(
        with_context(fmt::format("input '{}'", input.name()), [&] { return read_declaration(input); }));
  for (const auto& output : proto.output()) graph.outputs.push_back(output.name());
  read_constants(proto, folder, graph);
  return graph;
}

}  // namespace
}  // namespace wgops::io

wgops::Graph wgops::read_onnx(const std::filesystem::path& file, const ModelOptions& /*options*/) {
  return with_context(file.string(), [&] {
    onnx::ModelProto model;
    io::read_proto(file, model, "an ONNX model");
    return io::read_graph(model, file.parent_path());
  });
}

wgops::Model wgops::Model::load(const Device& device, const std::filesystem::path& file,
                                const ModelOptions& options) {
  Graph graph = read_onnx(file, options);
  return with_context(file.string(), [&] { return Model(device, std::move(graph), options); });
}
