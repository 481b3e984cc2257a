#include "onnx_reader/outline.hpp"

#include <upb/wire/byte_size.h>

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

using Opsets = std::map<std::string, std::int64_t>;

/// From this version on, an input that has an initializer may be overridden.
constexpr std::int64_t kIrWithDefaults = 4;

std::string domain_of(upb_StringView domain) { return domain.size == 0 ? kOnnxDomain : text(domain); }

Opsets highest_imports(std::span<const onnx_OperatorSetIdProto* const> imports) {
  Opsets opsets;
  for (const auto* opset : imports) {
    std::int64_t& version = opsets[domain_of(onnx_OperatorSetIdProto_domain(opset))];
    version = std::max(version, onnx_OperatorSetIdProto_version(opset));
  }
  return opsets;
}

std::string name_of(const onnx_AttributeProto* attribute) {
  return text(onnx_AttributeProto_name(attribute));
}

bool is_graph(const onnx_AttributeProto* attribute) {
  return onnx_AttributeProto_type(attribute) == onnx_AttributeProto_GRAPH;
}

/// The model's graph, or one call of a function.
struct Scope {
  struct Bound {
    const onnx_AttributeProto* attribute = nullptr;
    const Scope* scope = nullptr;  ///< where it was written
  };

  const Opsets& opsets;
  std::string prefix = {};
  std::unordered_map<std::string, std::string> arguments = {};
  std::unordered_map<std::string, Bound> attributes = {};

  std::string name(upb_StringView view) const {
    std::string inner = text(view);
    if (prefix.empty() || inner.empty()) return inner;
    const auto found = arguments.find(inner);
    return found != arguments.end() ? found->second : prefix + inner;
  }

  /// Null if it refers to an attribute that the call left out.
  Bound resolve(const onnx_AttributeProto* attribute) const {
    const std::string referred = text(onnx_AttributeProto_ref_attr_name(attribute));
    if (referred.empty()) return {attribute, this};
    const auto found = attributes.find(referred);
    return found != attributes.end() ? found->second : Bound{};
  }
};

Attribute read_attribute(const onnx_AttributeProto* attribute) {
  const auto ints = items(onnx_AttributeProto_ints, attribute);
  const auto floats = items(onnx_AttributeProto_floats, attribute);
  std::vector<std::string> strings;
  std::ranges::transform(items(onnx_AttributeProto_strings, attribute), std::back_inserter(strings), text);
  switch (onnx_AttributeProto_type(attribute)) {
    case onnx_AttributeProto_INT:
      return onnx_AttributeProto_i(attribute);
    case onnx_AttributeProto_FLOAT:
      return double{onnx_AttributeProto_f(attribute)};
    case onnx_AttributeProto_STRING:
      return text(onnx_AttributeProto_s(attribute));
    case onnx_AttributeProto_INTS:
      return Ints(ints.begin(), ints.end());
    case onnx_AttributeProto_FLOATS:
      return Floats(floats.begin(), floats.end());
    case onnx_AttributeProto_STRINGS:
      return fmt::to_string(fmt::join(strings, ","));
    default:
      fail(
          "attribute {} has ONNX's type {}, but must be a number, a string, a list of either, a tensor or a "
          "graph",
          name_of(attribute), onnx_AttributeProto_type(attribute));
  }
}

template <class Number>
HostTensor tensor_of_numbers(std::span<const Number> numbers, bool scalar) {
  HostTensor tensor({std::is_integral_v<Number> ? DType::int64 : DType::float32,
                     scalar ? Shape{} : Shape{std::ssize(numbers)}});
  std::ranges::copy(std::as_bytes(numbers), tensor.data.begin());
  return tensor;
}

/// A Constant node's `value_int` and its like.
HostTensor listed_value(const std::string& name, const onnx_AttributeProto* value) {
  const std::int64_t whole = onnx_AttributeProto_i(value);
  const float real = onnx_AttributeProto_f(value);
  if (name == "value_int") return tensor_of_numbers(std::span(&whole, 1), true);
  if (name == "value_float") return tensor_of_numbers(std::span(&real, 1), true);
  if (name == "value_ints") return tensor_of_numbers(items(onnx_AttributeProto_ints, value), false);
  if (name == "value_floats") return tensor_of_numbers(items(onnx_AttributeProto_floats, value), false);
  fail<Unsupported>("{} is not read", name);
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
  explicit OutlineReader(const Message& message)
      : message_(message),
        model_(reinterpret_cast<const onnx_ModelProto*>(message.root)),
        opsets_(highest_imports(items(onnx_ModelProto_opset_import, model_))) {
    for (const auto* function : items(onnx_ModelProto_functions, model_)) {
      functions_.try_emplace(
          {domain_of(onnx_FunctionProto_domain(function)), text(onnx_FunctionProto_name(function)),
           text(onnx_FunctionProto_overload(function))},
          function, highest_imports(items(onnx_FunctionProto_opset_import, function)));
    }
  }

  Outline read() {
    if (!onnx_ModelProto_has_graph(model_)) fail("truncated, or not an ONNX model: it has no graph");
    Outline outline = read_graph(onnx_ModelProto_graph(model_), {opsets_}, 0);
    outline.graph.opsets = opsets_;
    outline.external_files = std::move(external_files_);
    if (const auto own = opsets_.find(kOnnxDomain); own != opsets_.end() && own->second > kNewestOpset) {
      outline.graph.notices.push_back(
          fmt::format("opset {} is newer than wgops knows, so its operators are taken as those of opset {}",
                      own->second, kNewestOpset));
    }
    return outline;
  }

 private:
  Outline read_graph(const onnx_GraphProto* proto, const Scope& scope, int depth) {
    Outline outline;
    NameSet initialized;
    for (const auto* tensor : items(onnx_GraphProto_initializer, proto))
      add_constant(outline, *initialized.insert(scope.name(onnx_TensorProto_name(tensor))).first, tensor,
                   scope);
    for (const auto* tensor : items(onnx_GraphProto_sparse_initializer, proto)) {
      const onnx_TensorProto* values = onnx_SparseTensorProto_values(tensor);
      const std::string name = values != nullptr ? scope.name(onnx_TensorProto_name(values)) : "";
      add_constant(outline, *initialized.insert(name).first, tensor);
    }
    for (const auto* input : items(onnx_GraphProto_input, proto)) {
      const std::string name = scope.name(onnx_ValueInfoProto_name(input));
      if (onnx_ModelProto_ir_version(model_) < kIrWithDefaults && initialized.contains(name)) continue;
      attempt(outline, {name}, fmt::format("input '{}'", name), [&] {
        const onnx_TypeProto* type = onnx_ValueInfoProto_type(input);
        // A subgraph takes whatever its node gives it, and need not declare it.
        if (depth > 0 && (type == nullptr || onnx_TypeProto_value_case(type) == onnx_TypeProto_value_NOT_SET))
          return outline.graph.inputs.push_back({name});
        if (type == nullptr || !onnx_TypeProto_has_tensor_type(type)) fail<Unsupported>("it is no tensor");
        const DType dtype = onnx_dtype(onnx_TypeProto_Tensor_elem_type(onnx_TypeProto_tensor_type(type)));
        outline.graph.inputs.push_back({name, dtype, read_declaration(input).shape});
      });
    }
    for (const auto* node : items(onnx_GraphProto_node, proto)) add_node(outline, node, scope, depth);
    // ONNX asks for this order, but converters to float16 append their Casts, and ONNX Runtime takes that.
    sort_nodes(outline.graph);
    for (const auto* output : items(onnx_GraphProto_output, proto)) {
      outline.graph.outputs.push_back(scope.name(onnx_ValueInfoProto_name(output)));
      if (const ModelInfo::Value declared = read_declaration(output); declared.dtype)
        outline.graph.declared_outputs.push_back(
            {outline.graph.outputs.back(), *declared.dtype, declared.shape});
    }
    return outline;
  }

  void add_constant(Outline& outline, const std::string& name, const onnx_TensorProto* tensor,
                    const Scope& scope) {
    note_storage(tensor, scope);
    attempt(outline, {name}, fmt::format("constant '{}'", name), [&] {
      outline.graph.constants.push_back({name, spec_of(tensor)});
      outline.readers.emplace_back(
          [tensor, &message = message_] { return from_proto(tensor, message, Bytes::may_be_remote); });
    });
  }

  void add_constant(Outline& outline, const std::string& name, const onnx_SparseTensorProto* tensor) {
    attempt(outline, {name}, fmt::format("constant '{}'", name), [&] {
      const TensorSpec spec = spec_of(tensor);
      if (spec.bytes() > kMaxSparseBytes - sparse_bytes_)
        fail<Unsupported>("it takes the sparse tensors past the limit of {} bytes", kMaxSparseBytes);
      sparse_bytes_ += spec.bytes();
      outline.graph.constants.push_back({name, spec});
      outline.readers.emplace_back([tensor, &message = message_] { return from_proto(tensor, message); });
    });
  }

  void add_constant_node(Outline& outline, const onnx_NodeProto* proto, const Scope& scope) {
    const std::string name = scope.name(items(onnx_NodeProto_output, proto)[0]);
    const auto attributes = items(onnx_NodeProto_attribute, proto);
    const onnx_AttributeProto* value =
        attributes.size() == 1 ? scope.resolve(attributes[0]).attribute : nullptr;
    if (value != nullptr && name_of(attributes[0]) == "value") {
      add_constant(outline, name, onnx_AttributeProto_t(value), scope);
    } else if (value != nullptr && name_of(attributes[0]) == "sparse_value") {
      add_constant(outline, name, onnx_AttributeProto_sparse_tensor(value));
    } else {
      attempt(outline, {name}, fmt::format("constant '{}'", name), [&] {
        if (value == nullptr) fail("has {} attributes, but must have one value", attributes.size());
        HostTensor tensor = listed_value(name_of(attributes[0]), value);
        outline.graph.constants.push_back({name, tensor.spec});
        outline.readers.emplace_back([held = std::move(tensor)] { return held; });
      });
    }
  }

  void add_node(Outline& outline, const onnx_NodeProto* proto, const Scope& scope, int depth) {
    const std::string domain = domain_of(onnx_NodeProto_domain(proto));
    const std::string op_type = text(onnx_NodeProto_op_type(proto));
    Graph::Node node{fmt::format("{}.{}", domain, op_type)};
    if (!scope.prefix.empty()) count_inlined(proto, scope);
    for (const upb_StringView name : items(onnx_NodeProto_input, proto))
      node.inputs.push_back(scope.name(name));
    for (const upb_StringView name : items(onnx_NodeProto_output, proto))
      node.outputs.push_back(scope.name(name));
    if (const upb_StringView name = onnx_NodeProto_name(proto); name.size > 0)
      node.name = scope.prefix + text(name);

    if (const auto function = functions_.find({domain, op_type, text(onnx_NodeProto_overload(proto))});
        function != functions_.end()) {
      inline_call(outline, node, proto, scope, function->second, depth + 1);
    } else if (node.op == "ai.onnx.Constant" && node.outputs.size() == 1) {
      add_constant_node(outline, proto, scope);
    } else {
      const std::int64_t opset = opset_of(domain, scope);
      const std::string label = fmt::format(
          "{} '{}'", op_type, node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name);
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

  std::vector<std::pair<std::string, Outline>> read_subgraphs(const onnx_NodeProto* proto, const Scope& scope,
                                                              int depth) {
    std::vector<std::pair<std::string, Outline>> subgraphs;
    for (const auto* given : items(onnx_NodeProto_attribute, proto)) {
      const auto [attribute, home] = scope.resolve(given);
      if (attribute == nullptr || !is_graph(attribute)) continue;
      check_depth(depth, proto);
      subgraphs.emplace_back(name_of(given), read_graph(onnx_AttributeProto_g(attribute), *home, depth));
    }
    return subgraphs;
  }

  void read_attributes(Graph::Node& node, const onnx_NodeProto* proto, const Scope& scope) {
    NameSet seen;
    for (const auto* given : items(onnx_NodeProto_attribute, proto)) {
      const std::string name = name_of(given);
      if (!seen.insert(name).second) fail("attribute {} is given twice", name);
      const onnx_AttributeProto* attribute = scope.resolve(given).attribute;
      if (attribute == nullptr || is_graph(attribute)) continue;
      if (onnx_AttributeProto_type(attribute) == onnx_AttributeProto_TENSOR) {
        note_storage(onnx_AttributeProto_t(attribute), scope);
        HostTensor tensor =
            with_context(name, [&] { return from_proto(onnx_AttributeProto_t(attribute), message_); });
        node.tensor_attributes.push_back({name, std::move(tensor.spec), std::move(tensor.data)});
      } else {
        node.attributes[name] = read_attribute(attribute);
      }
    }
  }

  using Function = std::pair<const onnx_FunctionProto*, Opsets>;

  void inline_call(Outline& outline, const Graph::Node& call, const onnx_NodeProto* proto, const Scope& outer,
                   const Function& callee, int depth) {
    const onnx_FunctionProto* function = callee.first;
    const std::string name = text(onnx_FunctionProto_name(function));
    const auto inputs = items(onnx_FunctionProto_input, function);
    const auto outputs = items(onnx_FunctionProto_output, function);
    const auto defaults = items(onnx_FunctionProto_attribute_proto, function);
    check_depth(depth, proto);
    if (call.inputs.size() > inputs.size() || call.outputs.size() > outputs.size()) {
      fail("function '{}' is called with {} inputs and {} outputs, but has {} and {}", name,
           call.inputs.size(), call.outputs.size(), inputs.size(), outputs.size());
    }
    Scope scope{callee.second, fmt::format("{}#{}/", name, ++calls_)};
    grow(0, scope.prefix.size() + kNameBytes * (inputs.size() + defaults.size()));
    const auto add_attribute = [&](const onnx_AttributeProto* attribute, Scope::Bound bound) {
      grow(0, onnx_AttributeProto_name(attribute).size);
      if (bound.attribute != nullptr) scope.attributes[name_of(attribute)] = bound;
    };
    for (const auto* usual : defaults) add_attribute(usual, {usual, &scope});
    for (const auto* given : items(onnx_NodeProto_attribute, proto))
      add_attribute(given, outer.resolve(given));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      grow(0, inputs[i].size);
      scope.arguments[text(inputs[i])] = i < call.inputs.size() ? call.inputs[i] : "";
    }
    // An output that is also an input, or another output, has a name already.
    std::vector<Graph::Node> copies;
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i].empty()) continue;
      const auto [argument, added] = scope.arguments.emplace(text(outputs[i]), call.outputs[i]);
      if (!added) copies.push_back({"ai.onnx.Identity", {argument->second}, {call.outputs[i]}});
    }
    for (const auto* node : items(onnx_FunctionProto_node, function)) add_node(outline, node, scope, depth);
    std::ranges::move(copies, std::back_inserter(outline.graph.nodes));
  }

  static void check_depth(int depth, const onnx_NodeProto* proto) {
    if (depth > kMaxNesting) {
      fail<Unsupported>("'{}' is recursive, or functions and subgraphs nest deeper than the limit of {}",
                        text(onnx_NodeProto_op_type(proto)), kMaxNesting);
    }
  }

  void count_inlined(const onnx_NodeProto* proto, const Scope& scope) {
    grow(1, upb_ByteSize(UPB_UPCAST(proto), &onnx__NodeProto_msg_init) + scope.prefix.size());
    for (const auto names : {items(onnx_NodeProto_input, proto), items(onnx_NodeProto_output, proto)}) {
      for (const upb_StringView name : names) grow(0, kNameBytes + scope.name(name).size());
    }
    for (const auto* given : items(onnx_NodeProto_attribute, proto)) {
      const onnx_AttributeProto* attribute = scope.resolve(given).attribute;
      if (attribute != nullptr && attribute != given)
        grow(0, upb_ByteSize(UPB_UPCAST(attribute), &onnx__AttributeProto_msg_init));
    }
  }

  void note_storage(const onnx_TensorProto* tensor, const Scope& scope) {
    for (const auto* entry : items(onnx_TensorProto_external_data, tensor)) {
      if (text(onnx_StringStringEntryProto_key(entry)) == "location")
        external_files_.insert(text(onnx_StringStringEntryProto_value(entry)));
    }
    const auto left = message_.raw_data.find(tensor);
    if (!scope.prefix.empty() && left != message_.raw_data.end()) grow(0, left->second.size);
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

  const Message& message_;
  const onnx_ModelProto* model_;
  Opsets opsets_;
  std::map<std::tuple<std::string, std::string, std::string>, Function> functions_;
  std::set<std::string> external_files_;
  std::size_t calls_ = 0;
  std::size_t inlined_nodes_ = 0;
  std::size_t inlined_bytes_ = 0;
  std::uint64_t sparse_bytes_ = 0;
};

}  // namespace

ModelInfo::Value read_declaration(const onnx_ValueInfoProto* info) {
  ModelInfo::Value declared{text(onnx_ValueInfoProto_name(info))};
  const onnx_TypeProto* type = onnx_ValueInfoProto_type(info);
  if (type == nullptr || !onnx_TypeProto_has_tensor_type(type)) return declared;
  const onnx_TypeProto_Tensor* tensor = onnx_TypeProto_tensor_type(type);
  declared.dtype = dtype_of_onnx(onnx_TypeProto_Tensor_elem_type(tensor));
  if (!onnx_TypeProto_Tensor_has_shape(tensor)) return declared;
  std::vector<Dimension>& shape = declared.shape.emplace();
  for (const auto* dim : items(onnx_TensorShapeProto_dim, onnx_TypeProto_Tensor_shape(tensor))) {
    const std::int64_t extent = onnx_TensorShapeProto_Dimension_dim_value(dim);
    const std::string symbol = text(onnx_TensorShapeProto_Dimension_dim_param(dim));
    if (onnx_TensorShapeProto_Dimension_has_dim_value(dim) && extent >= 0) {
      shape.emplace_back(extent);
    } else {
      // Some exporters give every open extent one of these names.
      shape.emplace_back(symbol == "?" || symbol == "None" ? "" : symbol);
    }
  }
  return declared;
}

Outline read_outline(const Message& message) { return OutlineReader(message).read(); }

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
    HostTensor tensor = with_context(fmt::format("constant '{}'", constant.name), outline.readers[i]);
    constant.data = std::move(tensor.data);
    constant.remote = std::move(tensor.remote);
    progress.done += constant.spec.bytes();
    if (on_progress) on_progress(progress);
  }
  std::erase_if(graph.constants, std::not_fn(is_kept));
  return std::move(graph);
}

}  // namespace wgops::io
