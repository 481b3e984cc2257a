#include "cases/operands.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include "cases/json.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::cases {
namespace {

std::vector<std::string_view> names_of(std::span<const ops::Operand> operands) {
  std::vector<std::string_view> names(operands.size());
  std::ranges::transform(operands, names.begin(), &ops::Operand::name);
  return names;
}

std::vector<std::string_view> input_names(const ops::Operator& op) {
  std::vector<std::string_view> names = names_of(op.inputs);
  for (const ops::AttributeInfo& attribute : op.attributes) {
    if (attribute.is_operand) names.push_back(attribute.name);
  }
  return names;
}

}  // namespace

Attribute parse_attribute(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" \t");
  if (start == std::string_view::npos) fail("the value is empty");
  const bool is_word =
      std::isalpha(static_cast<unsigned char>(text[start])) != 0 && text != "true" && text != "false";
  return with_context(fmt::format("{:?}", text.substr(0, 80)), [&]() -> Attribute {
    // JSON has no words for these.
    if (text == "nan" || text == "NaN") return std::numeric_limits<double>::quiet_NaN();
    if (text == "inf" || text == "Infinity") return HUGE_VAL;
    if (text == "-inf" || text == "-Infinity") return -HUGE_VAL;
    return is_word ? std::string(text) : Json::parse(text).attribute();
  });
}

void check_host_operand(const TensorSpec& spec) {
  if (spec.shape.size() > 1 || spec.dtype == DType::boolean || spec.elements() > kMaxHostOperandElements) {
    fail("got {}, but the host reads a list of at most {} numbers", to_string(spec), kMaxHostOperandElements);
  }
}

Attribute to_attribute(const HostTensor& tensor) {
  check_host_operand(tensor.spec);
  const DType dtype = tensor.spec.dtype;
  Ints ints;
  Floats floats;
  for (std::uint64_t i = 0; i < tensor.spec.elements(); ++i) {
    const std::uint64_t bits = tensor.bits(i);
    if (is_float(dtype)) {
      floats.push_back(decode(dtype, bits));
    } else if (dtype == DType::uint64 && bits > std::numeric_limits<std::int64_t>::max()) {
      fail("{} is too large", bits);
    } else {
      ints.push_back(dtype_size(dtype) == 8 ? static_cast<std::int64_t>(bits)
                                            : static_cast<std::int64_t>(decode(dtype, bits)));
    }
  }
  return is_float(dtype) ? Attribute(floats) : Attribute(ints);
}

std::optional<std::size_t> find_operand(std::span<const ops::Operand> operands, std::string_view name) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (name == operands[i].name || (!name.empty() && name == operands[i].alias)) return i;
  }
  return {};
}

std::size_t output_position(const ops::Operator& op, std::string_view name) {
  if (const auto position = find_operand(op.outputs, name)) return *position;
  fail("{} has no output '{}'; it has {}", op.name(), name, fmt::join(names_of(op.outputs), ", "));
}

bool is_host_operand(const ops::Operator& op, std::string_view name) {
  return std::ranges::any_of(op.attributes,
                             [&](const auto& info) { return info.is_operand && info.name == name; });
}

std::vector<std::size_t> match_inputs(const ops::Operator& op, std::span<const std::string> names) {
  const std::size_t missing = names.size();
  std::vector<std::size_t> positions(op.inputs.size(), missing);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (is_host_operand(op, names[i])) continue;
    const std::optional<std::size_t> operand = find_operand(op.inputs, names[i]);
    if (!operand)
      fail("{} has no input '{}'; it has {}", op.name(), names[i], fmt::join(input_names(op), ", "));
    if (positions[*operand] != missing)
      fail("{}: input {} is given twice", op.name(), op.inputs[*operand].name);
    positions[*operand] = i;
  }
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] == missing) fail("{}: input {} is missing", op.name(), op.inputs[i].name);
  }
  return positions;
}

void add_host_operand(Attributes& attributes, const std::string& name, const HostTensor& tensor) {
  const Attribute value = with_context(name, [&] { return to_attribute(tensor); });
  if (!attributes.emplace(name, value).second) fail("{} is given twice", name);
}

Call bind_operands(const ops::Operator& op, Attributes attributes, std::vector<NamedTensor> tensors) {
  Call call{{.op = std::string(op.id), .attributes = std::move(attributes)}};
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) {
    names.push_back(name);
    if (is_host_operand(op, name)) add_host_operand(call.request.attributes, name, tensor);
  }
  for (const std::size_t position : match_inputs(op, names)) {
    call.request.inputs.push_back(tensors[position].tensor.spec);
    call.inputs.push_back(std::move(tensors[position].tensor));
  }
  call.request.outputs = infer_outputs(call.request);
  return call;
}

}  // namespace wgops::cases
