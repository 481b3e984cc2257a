#include <algorithm>
#include <cmath>

#include "cases/case.hpp"
#include "cases/element_text.hpp"
#include "core/fail.hpp"
#include "core/json.hpp"
#include "ops/host_operand.hpp"

namespace wgops::cases {
namespace {

/// The members of a JSON object, each value already as text.
class Members {
 public:
  void add(std::string_view key, std::string_view value) {
    list_.push_back(fmt::format("{}: {}", json_string(key), value));
  }
  void append(std::string members) { list_.push_back(std::move(members)); }
  std::string line() const { return fmt::format("{{{}}}", fmt::join(list_, ", ")); }
  std::string block() const { return fmt::format("    {{\n      {}\n    }}", fmt::join(list_, ",\n      ")); }

 private:
  std::vector<std::string> list_;
};

std::string number_text(double value) {
  const std::string text = element_text(DType::float64, encode(DType::float64, value));
  if (!std::isfinite(value)) return json_string(text);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string item_text(DType dtype, std::uint64_t bits) {
  const double value = decode(dtype, bits);
  const bool has_payload = std::isnan(value) && bits != encode(dtype, std::nan(""));
  if (has_payload || (dtype == DType::boolean && bits > 1)) return fmt::format("\"{:#x}\"", bits);
  if (is_float(dtype)) return number_text(value);
  return !is_four_bit(dtype) && dtype_size(dtype) == 8 ? json_string(element_text(dtype, bits))
                                                       : element_text(dtype, bits);
}

struct AttributeText {
  std::string operator()(std::int64_t value) const { return fmt::to_string(value); }
  std::string operator()(double value) const { return number_text(value); }
  std::string operator()(const std::string& value) const { return json_string(value); }
  template <class T>
  std::string operator()(const std::vector<T>& values) const {
    std::vector<std::string> items;
    items.reserve(values.size());
    for (const T value : values) items.push_back((*this)(value));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
};

/// The members of a tensor that give its contents.
struct FillText {
  const TensorSpec& spec;

  std::string operator()(const fill::Varied& fill) const {
    return fmt::format(R"("dist": "varied", "seed": {})", fill.seed);
  }
  std::string operator()(const fill::Bits& fill) const {
    return fmt::format(R"("dist": "bits", "seed": {})", fill.seed);
  }
  std::string operator()(const fill::Normal& fill) const {
    return fmt::format(R"("dist": "normal", "seed": {}, "scale": {})", fill.seed, fill.scale);
  }
  std::string operator()(const fill::Uniform& fill) const {
    // In a file, `uniform` means another thing for integers.
    if (!is_float(spec.dtype)) return spelt_out(fill);
    return fmt::format(R"("dist": "uniform", "seed": {}, "scale": {}, "signed": {})", fill.seed, fill.scale,
                       fill.is_signed);
  }
  std::string operator()(const fill::RandomIntegers& fill) const {
    return fmt::format(R"("dist": "randint", "seed": {}, "min": {}, "max": {})", fill.seed, fill.min,
                       fill.max);
  }
  std::string operator()(const fill::LinearMod& fill) const {
    return fmt::format(R"("dist": "linearMod", "step": {}, "mod": {})", fill.step, fill.mod);
  }
  std::string operator()(const fill::Linspace& fill) const {
    return fmt::format(R"("data": {{"kind": "linspace", "start": {}, "end": {}}})", fill.start, fill.end);
  }
  std::string operator()(const fill::Waves& fill) const {
    return fmt::format(
        R"("data": {{"kind": "fillFloat32", "offset": {}, "scale": {}, "sinStep": {}, "cosStep": {}}})",
        fill.offset, fill.scale, fill.sin_step, fill.cos_step);
  }
  std::string operator()(const fill::Listed& fill) const {
    std::vector<std::string> items(fill.list->spec.elements());
    for (std::size_t i = 0; i < items.size(); ++i) items[i] = item_text(spec.dtype, fill.list->bits(i));
    return fmt::format(R"("data": {{"kind": "{}", "values": [{}]}})",
                       items.size() == spec.elements() ? "values" : "cycle", fmt::join(items, ", "));
  }
  std::string spelt_out(const Fill& fill) const {
    return (*this)(std::get<fill::Listed>(listed(make_tensor(spec, fill))));
  }
};

Members tensor_members(const TensorSpec& spec) {
  Members members;
  members.add("dtype", json_string(dtype_name(spec.dtype)));
  members.add("shape", AttributeText{}(spec.shape));
  return members;
}

std::string output_text(const TensorSpec& spec, const Expectation& expected) {
  Members members = tensor_members(spec);
  if (expected.data) {
    const std::string text = std::visit(FillText{spec}, *expected.data);
    // An output's `dist` is not read as an expectation.
    members.append(text.starts_with("\"data\"") ? text : FillText{spec}.spelt_out(*expected.data));
  }
  if (expected.tolerance) members.add("tolerance", number_text(*expected.tolerance));
  if (expected.relative_tolerance) members.add("relTolerance", number_text(*expected.relative_tolerance));
  if (expected.allow_nan) members.add("allowNaN", "true");
  return members.line();
}

template <class Map>
void add_map(Members& members, std::string_view key, const Map& map) {
  if (map.empty()) return;
  Members inner;
  for (const auto& [name, value] : map) inner.add(name, std::visit(AttributeText{}, Attribute(value)));
  members.add(key, inner.line());
}

std::string tensor_text(const TensorSpec& spec, const Fill& fill) {
  Members tensor = tensor_members(spec);
  tensor.append(std::visit(FillText{spec}, fill));
  return tensor.line();
}

std::string node_text(const graph::Network& network, const graph::Node& node) {
  const auto name_of = [&](graph::Id id) { return json_string(network.names[id]); };
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::ranges::transform(node.inputs, std::back_inserter(inputs), name_of);
  std::ranges::transform(node.outputs, std::back_inserter(outputs), name_of);
  auto given = node.host_operands.begin();
  for (const ops::AttributeInfo& attribute : node.op->attributes) {
    if (!attribute.is_operand || given == node.host_operands.end()) continue;
    inputs.push_back(given->first == &attribute ? name_of((given++)->second) : json_string(""));
  }
  Members members;
  members.add("op", json_string(node.op->name()));
  members.add("inputs", fmt::format("[{}]", fmt::join(inputs, ", ")));
  members.add("outputs", fmt::format("[{}]", fmt::join(outputs, ", ")));
  add_map(members, "attrs", node.attributes);
  return members.line();
}

/// The inputs that the host reads become constants.
std::string graph_text(const graph::Network& network, const Request& request) {
  std::vector<std::string> nodes;
  nodes.reserve(network.nodes.size());
  for (const graph::Node& node : network.nodes) nodes.push_back(node_text(network, node));
  Members constants;
  const std::vector<graph::TensorInfo> tensors = given_tensors(network, request);
  for (graph::Id id = 0; id < tensors.size(); ++id) {
    if (tensors[id].data)
      constants.add(network.names[id], tensor_text(tensors[id].spec, listed(*tensors[id].data)));
  }
  return fmt::format("{{\"nodes\": [\n        {}],\n        \"constants\": {}}}",
                     fmt::join(nodes, ",\n        "), constants.line());
}

std::string case_text(const Case& test) {
  Members members;
  members.add("name", json_string(test.name));
  if (!test.preset.empty()) members.add("preset", json_string(test.preset));
  if (!test.kernel.variant.empty()) members.add("variant", json_string(test.kernel.variant));
  add_map(members, "tunables", test.kernel.tunables);
  add_map(members, "tunableSpace", test.tunable_space);
  if (test.network) {
    members.add("graph", graph_text(*test.network, test.request));
  } else {
    add_map(members, "attrs", test.request.attributes);
  }

  Members inputs;
  for (std::size_t i = 0; i < test.inputs.size(); ++i) {
    inputs.add(test.input_name(i), tensor_text(test.request.inputs[i], test.inputs[i]));
  }
  members.add("inputs", inputs.line());
  Members outputs;
  for (std::size_t i = 0; i < test.outputs.size(); ++i) {
    outputs.add(test.output_name(i), output_text(test.request.outputs[i], test.outputs[i]));
  }
  members.add("outputs", outputs.line());

  Members bench;
  if (test.primary) bench.add("primary", "true");
  std::vector<std::string> metrics;
  if (test.metric_bytes)
    metrics.push_back(fmt::format(R"({{"type": "bandwidth", "value": {}}})", *test.metric_bytes));
  if (test.metric_flops)
    metrics.push_back(fmt::format(R"({{"type": "gflops", "value": {}}})", *test.metric_flops));
  if (!metrics.empty()) bench.add("metrics", fmt::format("[{}]", fmt::join(metrics, ", ")));
  if (test.primary || !metrics.empty()) members.add("bench", bench.line());
  return members.block();
}

}  // namespace

std::string to_case_file(std::span<const Case> cases) {
  std::vector<std::string> entries;
  std::string_view op;
  for (const Case& test : cases) {
    test.check();
    const std::string_view own = test.network ? kGraphOp : ops::get_operator(test.request.op).id;
    if (!op.empty() && op != own) fail("a case file has one operator, but got {} and {}", op, own);
    op = own;
    entries.push_back(case_text(test));
  }
  if (op.empty()) return "{\"cases\": []}\n";
  return fmt::format("{{\n  \"op\": \"{}\",\n  \"cases\": [\n{}\n  ]\n}}\n", op, fmt::join(entries, ",\n"));
}

}  // namespace wgops::cases
