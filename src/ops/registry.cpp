#include <algorithm>
#include <array>
#include <cctype>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/operator.hpp"

// One line for each operator.
#define WGOPS_OPERATORS(X) \
  X(kBiasAdd)              \
  X(kResize)               \
  X(kTile)                 \
  X(kTranspose)            \
  X(kWhere)

namespace wgops::ops {

#define WGOPS_DECLARE(name) extern const Operator name;
WGOPS_OPERATORS(WGOPS_DECLARE)

namespace {

#define WGOPS_ADDRESS(name) &(name),
constexpr std::array kOperators{WGOPS_OPERATORS(WGOPS_ADDRESS)};

bool same_letters(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

template <class Named>
std::string names(const std::vector<Named>& all) {
  std::vector<std::string_view> list(all.size());
  std::ranges::transform(all, list.begin(), &Named::name);
  return list.empty() ? "none" : fmt::format("{}", fmt::join(list, ", "));
}

void check_operands(std::string_view what, const std::vector<Operand>& operands,
                    const std::vector<TensorSpec>& specs) {
  if (specs.size() != operands.size()) fail("got {} {}, but takes {}", specs.size(), what, names(operands));
  for (std::size_t i = 0; i < specs.size(); ++i)
    with_context(operands[i].name, [&] { return specs[i].bytes(); });
}

std::vector<TensorSpec> checked_infer(const Operator& op, const Request& request) {
  check_operands("inputs", op.inputs, request.inputs);
  if (!request.outputs.empty()) check_operands("outputs", op.outputs, request.outputs);
  for (const auto& [name, value] : request.attributes) {
    if (std::ranges::count(op.attributes, name, &AttributeInfo::name) == 0) {
      fail("unknown attribute {} = {}; known: {}", name, to_string(value), names(op.attributes));
    }
  }
  std::vector<TensorSpec> outputs = op.infer(request);
  check_operands("outputs", op.outputs, outputs);
  for (std::size_t i = 0; i < request.outputs.size(); ++i) {
    if (request.outputs[i] != outputs[i]) {
      fail("{} is declared as {}, but the result is {}", op.outputs[i].name, to_string(request.outputs[i]),
           to_string(outputs[i]));
    }
  }
  return outputs;
}

}  // namespace

std::span<const Operator* const> all_operators() { return kOperators; }

const Operator* find_operator(std::string_view name) {
  for (const Operator* op : kOperators) {
    if (same_letters(name, op->id) || same_letters(name, op->name())) return op;
  }
  return nullptr;
}

const Operator& get_operator(std::string_view name) {
  if (const Operator* op = find_operator(name)) return *op;
  std::vector<std::string_view> known(kOperators.size());
  std::ranges::transform(kOperators, known.begin(), &Operator::name);
  fail<Unsupported>("unknown operator '{}'; known: {}", name, fmt::join(known, ", "));
}

}  // namespace wgops::ops

std::vector<wgops::TensorSpec> wgops::infer_outputs(const Request& request) {
  const ops::Operator& op = ops::get_operator(request.op);
  return with_context(op.name(), [&] { return ops::checked_infer(op, request); });
}
