#include "ops/operand_names.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "core/fail.hpp"
#include "ops/host_operand.hpp"

namespace wgops::ops {
namespace {

bool is_repeated(std::span<const Operand> operands) { return !operands.empty() && operands[0].repeats; }

bool is_one_letter(std::string_view name) { return name.size() == 1 && name[0] >= 'a' && name[0] < 'x'; }

std::vector<std::string> spellings(const Operand& operand) {
  std::string lower(operand.name);
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  std::vector<std::string> all{std::string(operand.name), lower};
  if (!operand.alias.empty()) all.emplace_back(operand.alias);
  return all;
}

/// The number in STEM0, STEM1 and so on.
std::optional<std::size_t> number_after(std::string_view stem, std::string_view name) {
  if (!name.starts_with(stem)) return {};
  const char* const last = name.data() + name.size();
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(name.data() + stem.size(), last, number);
  return error == std::errc{} && end == last && number < kMaxOperands ? std::optional(number) : std::nullopt;
}

std::vector<std::string> listed_names(std::span<const Operand> operands) {
  std::vector<std::string> names;
  for (const Operand& operand : operands)
    names.push_back(fmt::format("{}{}", operand.name, operand.repeats ? "_0 and so on" : ""));
  return names;
}

std::vector<std::string> node_input_names(const Operator& op) {
  const std::vector<std::string> on_device = listed_names(op.inputs);
  auto next = on_device.begin();
  std::vector<std::string> names;
  for (const AttributeInfo* operand : op.onnx_inputs())
    names.emplace_back(operand != nullptr ? operand->name : *next++);
  return names;
}

}  // namespace

std::optional<std::size_t> find_input(const Operator& op, std::string_view name) {
  if (is_repeated(op.inputs)) {
    if (is_one_letter(name)) return name[0] - 'a';
    return number_after(fmt::format("{}_", op.inputs[0].name), name);
  }
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    if (std::ranges::count(spellings(op.inputs[i]), name) > 0) return i;
  }
  return {};
}

std::optional<std::size_t> find_node_input(const Operator& op, std::string_view name) {
  if (const std::optional<std::size_t> position = find_input(op, name)) {
    if (is_repeated(op.inputs)) return position;
    name = op.inputs[*position].name;
  }
  const std::vector<std::string> names = node_input_names(op);
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

std::vector<std::size_t> match_inputs(const Operator& op, std::span<const std::string> names) {
  // Lettered inputs skip `c` where that is the output.
  const bool skips_c = is_repeated(op.inputs) && std::ranges::count(names, "c") == 0;
  const std::size_t missing = names.size();
  std::vector<std::size_t> positions(op.inputs.size(), missing);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (find_host_operand(op, names[i]) != nullptr) continue;
    const std::optional<std::size_t> found = find_input(op, names[i]);
    if (!found)
      fail("{} has no input '{}'; it has {}", op.name(), names[i], fmt::join(node_input_names(op), ", "));
    const std::size_t operand = *found - (skips_c && is_one_letter(names[i]) && names[i] > "c" ? 1 : 0);
    positions.resize(std::max(positions.size(), operand + 1), missing);
    if (positions[operand] != missing)
      fail("{}: input {} is given twice", op.name(), operand_name(op.inputs, operand));
    positions[operand] = i;
  }
  while (positions.size() > count_required(op.inputs) && positions.back() == missing) positions.pop_back();
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] == missing && !operand_at(op.inputs, i).optional)
      fail("{}: input {} is missing", op.name(), operand_name(op.inputs, i));
  }
  return positions;
}

std::vector<std::string> output_names(const Operator& op, std::size_t position) {
  if (is_repeated(op.outputs)) return {operand_name(op.outputs, position), fmt::format("y{}", position)};
  std::vector<std::string> names = spellings(op.outputs[position]);
  if (position == 0) names.emplace_back("y");
  if (is_repeated(op.inputs)) names.emplace_back("c");
  return names;
}

std::optional<std::size_t> find_output(const Operator& op, std::string_view name) {
  if (is_repeated(op.outputs))
    return number_after(name.starts_with('y') ? "y" : fmt::format("{}_", op.outputs[0].name), name);
  for (std::size_t i = 0; i < op.outputs.size(); ++i) {
    if (std::ranges::count(output_names(op, i), name) > 0) return i;
  }
  return {};
}

std::size_t output_position(const Operator& op, std::string_view name) {
  if (const auto position = find_output(op, name)) return *position;
  fail("{} has no output '{}'; it has {}", op.name(), name, fmt::join(listed_names(op.outputs), ", "));
}

}  // namespace wgops::ops
