#include "cases/operands.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>

#include "cases/json.hpp"
#include "core/fail.hpp"

namespace wgops::cases {
namespace {

std::vector<std::string> names_of(std::span<const ops::Operand> operands) {
  std::vector<std::string> names;
  for (const ops::Operand& operand : operands)
    names.push_back(fmt::format("{}{}", operand.name, operand.repeats ? "_0 and so on" : ""));
  return names;
}

/// The number in NAME_0, NAME_1 and so on.
std::optional<std::size_t> repeat_number(std::string_view stem, std::string_view name) {
  if (!name.starts_with(stem) || name.size() < stem.size() + 2 || name[stem.size()] != '_') return {};
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(&name[stem.size() + 1], std::to_address(name.end()), number);
  return error == std::errc{} && end == std::to_address(name.end()) && number < ops::kMaxOperands
             ? std::optional(number)
             : std::nullopt;
}

std::vector<std::string> input_names(const ops::Operator& op) {
  std::vector<std::string> names = names_of(op.inputs);
  for (const ops::AttributeInfo& attribute : op.attributes) {
    if (attribute.is_operand) names.emplace_back(attribute.name);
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

std::optional<std::size_t> find_operand(std::span<const ops::Operand> operands, std::string_view name) {
  if (!operands.empty() && operands[0].repeats) return repeat_number(operands[0].name, name);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (name == operands[i].name || (!name.empty() && name == operands[i].alias)) return i;
  }
  return {};
}

std::size_t output_position(const ops::Operator& op, std::string_view name) {
  if (const auto position = find_operand(op.outputs, name)) return *position;
  fail("{} has no output '{}'; it has {}", op.name(), name, fmt::join(names_of(op.outputs), ", "));
}

std::optional<std::size_t> find_node_input(const ops::Operator& op, std::string_view name) {
  if (const std::optional<std::size_t> position = find_operand(op.inputs, name)) return position;
  const std::vector<std::string> names = input_names(op);
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

std::vector<std::size_t> match_inputs(const ops::Operator& op, std::span<const std::string> names) {
  const std::size_t missing = names.size();
  std::vector<std::size_t> positions(op.inputs.size(), missing);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (find_host_operand(op, names[i]) != nullptr) continue;
    const std::optional<std::size_t> operand = find_operand(op.inputs, names[i]);
    if (!operand)
      fail("{} has no input '{}'; it has {}", op.name(), names[i], fmt::join(input_names(op), ", "));
    positions.resize(std::max(positions.size(), *operand + 1), missing);
    if (positions[*operand] != missing)
      fail("{}: input {} is given twice", op.name(), operand_name(op.inputs, *operand));
    positions[*operand] = i;
  }
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] == missing) fail("{}: input {} is missing", op.name(), operand_name(op.inputs, i));
  }
  return positions;
}

Call bind_operands(const ops::Operator& op, Attributes attributes, std::vector<NamedTensor> tensors) {
  Call call{{.op = std::string(op.id), .attributes = std::move(attributes)}};
  std::vector<std::string> names;
  for (const NamedTensor& given : tensors) {
    names.push_back(given.name);
    if (const ops::AttributeInfo* operand = find_host_operand(op, given.name))
      add_host_operand(call.request.attributes, *operand, given.tensor);
  }
  for (const std::size_t position : match_inputs(op, names)) {
    call.request.inputs.push_back(tensors[position].tensor.spec);
    call.inputs.push_back(std::move(tensors[position].tensor));
  }
  call.request.outputs = infer_outputs(call.request);
  return call;
}

}  // namespace wgops::cases
