#include "onnx_reader/outline.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/needed.hpp"
#include "onnx_reader/tensor.hpp"
#include "onnx_reader/upgrade.hpp"

namespace wgops::io {
namespace {

using onnx::AttributeProto;
using Opsets = std::map<std::string, std::int64_t>;

/// From this version on, an input that has an initializer may be overridden.
constexpr std::int64_t kIrWithDefaults = 4;

std::string domain_of(const std::string& domain) { return domain.empty() ? kOnnxDomain : domain; }

template <class Imports>
Opsets highest_imports(const Imports& imports) {
  Opsets opsets;
  for (const auto& opset : imports) {
    std::int64_t& version = opsets[domain_of(opset.domain())];
    version = std::max(version, opset.version());
  }
  return opsets;
}

/// The model's graph, or one call of a function.
struct Scope {
  struct Bound {
    const AttributeProto* attribute = nullptr;
    const Scope* scope = nullptr;  ///< where it was written
  };

  const Opsets& opsets;
  std::string prefix = {};
  std::unordered_map<std::string_view, std::string> arguments = {};
  std::unordered_map<std::string_view, Bound> attributes = {};

  std::string name(const std::string& inner) const {
    if (prefix.empty() || inner.empty()) return inner;
    const auto found = arguments.find(inner);
    return found != arguments.end() ? found->second : prefix + inner;
  }

  /// Null if it refers to an attribute that the call left out.
  Bound resolve(const AttributeProto& attribute) const {
    if (attribute.ref_attr_name().empty()) return {&attribute, this};
    const auto found = attributes.find(attribute.ref_attr_name());
    return found != attributes.end() ? found->second : Bound{};
  }
};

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
    case AttributeProto::STRINGS:
      return fmt::to_string(fmt::join(attribute.strings(), ","));
    default:
      fail(
          "attribute {} has the type {}, but must be a number, a string, a list of either, a tensor or a "
          "graph",
          attribute.name(), AttributeProto::AttributeType_Name(attribute.type()));
  }
}

/// A Constant node's `value_int` and its like.
onnx::TensorProto listed_value(const std::string& name, const AttributeProto& value) {
  onnx::TensorProto tensor;
  tensor.set_data_type(name.starts_with("value_int") ? onnx::TensorProto::INT64 : onnx::TensorProto::FLOAT);
  if (name == "value_int") {
    tensor.add_int64_data(value.i());
  } else if (name == "value_float") {
    tensor.add_float_data(value.f());
  } else if (name == "value_ints") {
    tensor.add_dims(value.ints_size());
    *tensor.mutable_int64_data() = value.ints();
  } else if (name == "value_floats") {
    tensor.add_dims(value.floats_size());
    *tensor.mutable_float_data() = value.floats();
  } else {
    fail<Unsupported>("{} is not read", name);
  }
  return tensor;
}

/// Runs `read`. If that fails, `names` are unreadable.
template <class Read>
void attempt(Outline& outline, const std::vector<std::string>& names, std::string_view label, Read read) {
  try {
    with_context(label, read);
  } catch (const Error&) {
    for (const std::string& name : names) outline.unreadable.emplace_back(name, std::current_exception());
  }
}

class OutlineReader {
 public:
  OutlineReader(const onnx::ModelProto& model, std::filesystem::path file)
      : model_(model), file_(std::move(file)), opsets_(highest_imports(model.opset_import())) {
    for (const onnx::FunctionProto& function : model.functions()) {
      functions_.try_emplace({domain_of(function.domain()), function.name(), function.overload()}, &function,
                             highest_imports(function.opset_import()));
    }
  }

  Outline read() {
    Outline outline = read_graph(model_.graph(), {opsets_}, 0);
    outline.graph.opsets = opsets_;
    if (const auto own = opsets_.find(kOnnxDomain); own != opsets_.end() && own->second > kNewestOpset) {
      outline.graph.notices.push_back(
          fmt::format("opset {} is newer than wgops knows, so its operators are taken as those of opset {}",
                      own->second, kNewestOpset));
    }
    return outline;
  }

 private:
  Outline read_graph(const onnx::GraphProto& proto, const Scope& scope, int depth) {
    Outline outline;
    NameSet initialized;
    for (const onnx::TensorProto& tensor : proto.initializer()) {
      initialized.insert(tensor.name());
      add_constant(outline, scope.name(tensor.name()), tensor);
    }
    for (const onnx::SparseTensorProto& tensor : proto.sparse_initializer()) {
      initialized.insert(tensor.values().name());
      add_constant(outline, scope.name(tensor.values().name()), tensor);
    }
    for (const onnx::ValueInfoProto& input : proto.input()) {
      if (model_.ir_version() < kIrWithDefaults && initialized.contains(input.name())) continue;
      const std::string name = scope.name(input.name());
      attempt(outline, {name}, fmt::format("input '{}'", name), [&] {
        // A subgraph takes whatever its node gives it, and need not declare it.
        if (depth > 0 && input.type().value_case() == onnx::TypeProto::VALUE_NOT_SET)
          return outline.graph.inputs.push_back({name});
        if (!input.type().has_tensor_type()) fail<Unsupported>("it is no tensor");
        const DType dtype = onnx_dtype(input.type().tensor_type().elem_type());
        outline.graph.inputs.push_back({name, dtype, read_declaration(input).shape});
      });
    }
    for (const onnx::NodeProto& node : proto.node()) add_node(outline, node, scope, depth);
    // ONNX asks for this order, but converters to float16 append their Casts, and ONNX Runtime takes that.
    sort_nodes(outline.graph);
    for (const onnx::ValueInfoProto& output : proto.output()) {
      outline.graph.outputs.push_back(scope.name(output.name()));
      if (const ModelInfo::Value declared = read_declaration(output); declared.dtype)
        outline.graph.declared_outputs.push_back(
            {outline.graph.outputs.back(), *declared.dtype, declared.shape});
    }
    return outline;
  }

  void add_constant(Outline& outline, const std::string& name, const onnx::TensorProto& tensor) const {
    attempt(outline, {name}, fmt::format("constant '{}'", name), [&] {
      outline.graph.constants.push_back({name, spec_of(tensor)});
      outline.readers.emplace_back([&tensor, file = file_] { return from_proto(tensor, file); });
    });
  }

  void add_constant(Outline& outline, const std::string& name, const onnx::SparseTensorProto& tensor) {
    attempt(outline, {name}, fmt::format("constant '{}'", name), [&] {
      const TensorSpec spec = spec_of(tensor);
      if (spec.bytes() > kMaxSparseBytes - sparse_bytes_)
        fail<Unsupported>("it takes the sparse tensors past the limit of {} bytes", kMaxSparseBytes);
      sparse_bytes_ += spec.bytes();
      outline.graph.constants.push_back({name, spec});
      outline.readers.emplace_back([&tensor, file = file_] { return from_proto(tensor, file); });
    });
  }

  void add_constant_node(Outline& outline, const onnx::NodeProto& proto, const Scope& scope) {
    const std::string name = scope.name(proto.output(0));
    const AttributeProto* value =
        proto.attribute_size() == 1 ? scope.resolve(proto.attribute(0)).attribute : nullptr;
    if (value != nullptr && proto.attribute(0).name() == "value") {
      add_constant(outline, name, value->t());
    } else if (value != nullptr && proto.attribute(0).name() == "sparse_value") {
      add_constant(outline, name, value->sparse_tensor());
    } else {
      attempt(outline, {name}, fmt::format("constant '{}'", name), [&] {
        if (value == nullptr) fail("has {} attributes, but must have one value", proto.attribute_size());
        HostTensor tensor = from_proto(listed_value(proto.attribute(0).name(), *value), file_);
        outline.graph.constants.push_back({name, tensor.spec});
        outline.readers.emplace_back([held = std::move(tensor)] { return held; });
      });
    }
  }

  void add_node(Outline& outline, const onnx::NodeProto& proto, const Scope& scope, int depth) {
    const std::string domain = domain_of(proto.domain());
    Graph::Node node{fmt::format("{}.{}", domain, proto.op_type())};
    if (!scope.prefix.empty()) count_inlined(proto, scope);
    for (const std::string& name : proto.input()) node.inputs.push_back(scope.name(name));
    for (const std::string& name : proto.output()) node.outputs.push_back(scope.name(name));
    if (!proto.name().empty()) node.name = scope.prefix + proto.name();

    if (const auto function = functions_.find({domain, proto.op_type(), proto.overload()});
        function != functions_.end()) {
      inline_call(outline, node, proto, scope, function->second, depth + 1);
    } else if (node.op == "ai.onnx.Constant" && node.outputs.size() == 1) {
      add_constant_node(outline, proto, scope);
    } else {
      const std::int64_t opset = opset_of(domain, scope);
      const std::string label =
          fmt::format("{} '{}'", proto.op_type(),
                      node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name);
      // Outside `attempt`, since a limit that a subgraph passes must stop the reading.
      std::vector<std::pair<std::string, Outline>> subgraphs = read_subgraphs(proto, scope, depth + 1);
      std::vector<Graph::Node> upgraded;
      attempt(outline, node.outputs, label, [&] {
        read_attributes(node, proto, scope);
        for (auto& [name, subgraph] : subgraphs)
          node.graph_attributes.push_back(
              {name, std::make_shared<const Graph>(complete(std::move(subgraph)))});
        upgraded = upgrade(node, opset);
      });
      // It stays even if it is unreadable, so that an operator that we lack is reported as that.
      if (upgraded.empty()) upgraded.push_back(std::move(node));
      std::ranges::move(upgraded, std::back_inserter(outline.graph.nodes));
    }
  }

  std::int64_t opset_of(const std::string& domain, const Scope& scope) const {
    for (const Opsets* opsets : {&scope.opsets, &opsets_}) {
      if (const auto found = opsets->find(domain); found != opsets->end()) return found->second;
    }
    if (domain == kOnnxDomain) fail("truncated, or opset_import lacks the domain {}", domain);
    return 1;
  }

  std::vector<std::pair<std::string, Outline>> read_subgraphs(const onnx::NodeProto& proto,
                                                              const Scope& scope, int depth) {
    std::vector<std::pair<std::string, Outline>> subgraphs;
    for (const AttributeProto& given : proto.attribute()) {
      const auto [attribute, home] = scope.resolve(given);
      if (attribute == nullptr || attribute->type() != AttributeProto::GRAPH) continue;
      check_depth(depth, proto);
      subgraphs.emplace_back(given.name(), read_graph(attribute->g(), *home, depth));
    }
    return subgraphs;
  }

  void read_attributes(Graph::Node& node, const onnx::NodeProto& proto, const Scope& scope) const {
    NameSet seen;
    for (const AttributeProto& given : proto.attribute()) {
      if (!seen.insert(given.name()).second) fail("attribute {} is given twice", given.name());
      const AttributeProto* attribute = scope.resolve(given).attribute;
      if (attribute == nullptr || attribute->type() == AttributeProto::GRAPH) continue;
      if (attribute->type() == AttributeProto::TENSOR) {
        HostTensor tensor = with_context(given.name(), [&] { return from_proto(attribute->t(), file_); });
        node.tensor_attributes.push_back({given.name(), std::move(tensor.spec), std::move(tensor.data)});
      } else {
        node.attributes[given.name()] = read_attribute(*attribute);
      }
    }
  }

  using Function = std::pair<const onnx::FunctionProto*, Opsets>;

  void inline_call(Outline& outline, const Graph::Node& call, const onnx::NodeProto& proto,
                   const Scope& outer, const Function& callee, int depth) {
    const onnx::FunctionProto& function = *callee.first;
    check_depth(depth, proto);
    if (proto.input_size() > function.input_size() || proto.output_size() > function.output_size()) {
      fail("function '{}' is called with {} inputs and {} outputs, but has {} and {}", function.name(),
           proto.input_size(), proto.output_size(), function.input_size(), function.output_size());
    }
    Scope scope{callee.second, fmt::format("{}#{}/", function.name(), ++calls_)};
    grow(0, scope.prefix.size() + kNameBytes * (function.input_size() + function.attribute_proto_size()));
    for (const AttributeProto& usual : function.attribute_proto())
      scope.attributes[usual.name()] = {&usual, &scope};
    for (const AttributeProto& given : proto.attribute()) {
      if (const Scope::Bound bound = outer.resolve(given); bound.attribute != nullptr)
        scope.attributes[given.name()] = bound;
    }
    for (int i = 0; i < function.input_size(); ++i)
      scope.arguments[function.input(i)] = i < proto.input_size() ? call.inputs[i] : "";
    // An output that is also an input, or another output, has a name already.
    std::vector<Graph::Node> copies;
    for (int i = 0; i < proto.output_size(); ++i) {
      if (call.outputs[i].empty()) continue;
      const auto [argument, added] = scope.arguments.emplace(function.output(i), call.outputs[i]);
      if (!added) copies.push_back({"ai.onnx.Identity", {argument->second}, {call.outputs[i]}});
    }
    for (const onnx::NodeProto& node : function.node()) add_node(outline, node, scope, depth);
    std::ranges::move(copies, std::back_inserter(outline.graph.nodes));
  }

  static void check_depth(int depth, const onnx::NodeProto& proto) {
    if (depth > kMaxNesting) {
      fail<Unsupported>("'{}' is recursive, or functions and subgraphs nest deeper than the limit of {}",
                        proto.op_type(), kMaxNesting);
    }
  }

  void count_inlined(const onnx::NodeProto& proto, const Scope& scope) {
    grow(1, proto.ByteSizeLong() + scope.prefix.size());
    for (const auto* names : {&proto.input(), &proto.output()}) {
      for (const std::string& name : *names) grow(0, kNameBytes + scope.name(name).size());
    }
    for (const AttributeProto& given : proto.attribute()) {
      const AttributeProto* attribute = scope.resolve(given).attribute;
      if (attribute != nullptr && attribute != &given) grow(0, attribute->ByteSizeLong());
    }
  }

  void grow(std::size_t nodes, std::size_t bytes) {
    inlined_nodes_ += nodes;
    inlined_bytes_ += bytes;
    if (inlined_nodes_ > kMaxInlinedNodes || inlined_bytes_ > kMaxInlinedBytes) {
      fail<Unsupported>("its functions expand past the limit of {} nodes or {} bytes", kMaxInlinedNodes,
                        kMaxInlinedBytes);
    }
  }

  static constexpr std::size_t kNameBytes = sizeof(std::string);

  const onnx::ModelProto& model_;
  std::filesystem::path file_;
  Opsets opsets_;
  std::map<std::tuple<std::string, std::string, std::string>, Function> functions_;
  std::size_t calls_ = 0;
  std::size_t inlined_nodes_ = 0;
  std::size_t inlined_bytes_ = 0;
  std::uint64_t sparse_bytes_ = 0;
};

/// So that the weights are in memory once, not twice.
void free_initializers_once_read(Outline& outline, onnx::GraphProto& proto) {
  std::unordered_map<std::string_view, onnx::TensorProto*> initializers;
  for (onnx::TensorProto& tensor : *proto.mutable_initializer()) initializers.emplace(tensor.name(), &tensor);
  for (std::size_t i = 0; i < outline.readers.size(); ++i) {
    const auto found = initializers.extract(outline.graph.constants[i].name);
    if (found.empty()) continue;
    outline.readers[i] = [read = std::move(outline.readers[i]), initializer = found.mapped()] {
      HostTensor tensor = read();
      onnx::TensorProto().Swap(initializer);
      return tensor;
    };
  }
}

}  // namespace

ModelInfo::Value read_declaration(const onnx::ValueInfoProto& info) {
  const auto& tensor = info.type().tensor_type();
  ModelInfo::Value declared{info.name(), dtype_of_onnx(tensor.elem_type())};
  if (!tensor.has_shape()) return declared;
  std::vector<Dimension>& shape = declared.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      shape.emplace_back(dim.dim_value());
    } else {
      // Some exporters give every open extent one of these names.
      shape.emplace_back(dim.dim_param() == "?" || dim.dim_param() == "None" ? "" : dim.dim_param());
    }
  }
  return declared;
}

Outline read_outline(onnx::ModelProto& model, const std::filesystem::path& file) {
  if (!model.has_graph()) fail("truncated, or not an ONNX model: it has no graph");
  Outline outline = OutlineReader(model, file).read();
  free_initializers_once_read(outline, *model.mutable_graph());
  return outline;
}

Graph complete(Outline outline, const OnProgress& on_progress) {
  Graph& graph = outline.graph;
  NameSet needed = needed_tensors(graph);
  for (const auto& [name, error] : outline.unreadable) {
    if (needed.contains(name)) std::rethrow_exception(error);
  }
  std::erase_if(graph.nodes, [&](const Graph::Node& node) { return !is_needed(node, needed); });
  // A default stays with its input, which would otherwise have to be given.
  for (const Graph::Input& input : graph.inputs) needed.insert(input.name);

  const auto is_kept = [&](const Graph::Constant& constant) { return needed.contains(constant.name); };
  Progress progress{"reading"};
  for (const Graph::Constant& constant : graph.constants)
    progress.total += is_kept(constant) ? constant.spec.bytes() : 0;
  for (std::size_t i = 0; i < graph.constants.size(); ++i) {
    Graph::Constant& constant = graph.constants[i];
    if (!is_kept(constant)) continue;
    constant.data = with_context(fmt::format("constant '{}'", constant.name), outline.readers[i]).data;
    progress.done += constant.data.size();
    if (on_progress) on_progress(progress);
  }
  std::erase_if(graph.constants, std::not_fn(is_kept));
  return std::move(graph);
}

}  // namespace wgops::io
