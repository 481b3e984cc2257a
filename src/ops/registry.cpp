#include <algorithm>
#include <cctype>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/common.hpp"

// One line for each file of operators.
#define WGOPS_FILES(X)     \
  X(bias_add_operators)    \
  X(cast_operators)        \
  X(concat_operators)      \
  X(gather_operators)      \
  X(pad_operators)         \
  X(trilu_operators)       \
  X(elementwise_operators) \
  X(generator_operators)   \
  X(reshape_operators)     \
  X(resize_operators)      \
  X(strided_operators)     \
  X(tile_operators)        \
  X(transpose_operators)   \
  X(where_operators)

namespace wgops::ops {

#define WGOPS_DECLARE(name) Operators name();
WGOPS_FILES(WGOPS_DECLARE)

namespace {

struct Registry {
  Registry() {
#define WGOPS_ADD(name) std::ranges::move(name(), std::back_inserter(operators));
    WGOPS_FILES(WGOPS_ADD)
    for (const Operator& op : operators) sorted.push_back(&op);
    std::ranges::sort(sorted, {}, &Operator::name);
  }

  Operators operators;
  std::vector<const Operator*> sorted;
};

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
  if (!operands.empty() && operands[0].repeats) {
    if (specs.empty() || specs.size() > kMaxOperands)
      fail("got {} {}, but takes from 1 to {}", specs.size(), what, kMaxOperands);
  } else if (specs.size() != operands.size()) {
    fail("got {} {}, but takes {}", specs.size(), what, names(operands));
  }
  for (std::size_t i = 0; i < specs.size(); ++i)
    with_context(operand_name(operands, i), [&] { return specs[i].bytes(); });
}

}  // namespace

Specs infer_unlabelled(const Operator& op, const Request& request) {
  check_operands("inputs", op.inputs, request.inputs);
  if (!request.outputs.empty()) check_operands("outputs", op.outputs, request.outputs);
  for (const auto& [name, value] : request.attributes) {
    if (std::ranges::count(op.attributes, name, &AttributeInfo::name) == 0) {
      fail("unknown attribute {} = {}; known: {}", name, to_string(value), names(op.attributes));
    }
  }
  std::vector<TensorSpec> outputs = op.infer(request);
  check_operands("outputs", op.outputs, outputs);
  if (!request.outputs.empty() && request.outputs.size() != outputs.size())
    fail("{} outputs are declared, but there are {}", request.outputs.size(), outputs.size());
  for (std::size_t i = 0; i < request.outputs.size(); ++i) {
    if (request.outputs[i] != outputs[i]) {
      fail("{} is declared as {}, but the result is {}", operand_name(op.outputs, i),
           to_string(request.outputs[i]), to_string(outputs[i]));
    }
  }
  return outputs;
}

std::span<const Operator* const> all_operators() {
  static const Registry registry;
  return registry.sorted;
}

const Operand& operand_at(std::span<const Operand> operands, std::size_t position) {
  return operands[operands[0].repeats ? 0 : position];
}

std::string operand_name(std::span<const Operand> operands, std::size_t position) {
  const Operand& operand = operand_at(operands, position);
  return operand.repeats ? fmt::format("{}_{}", operand.name, position) : std::string(operand.name);
}

const Operator* find_operator(std::string_view name) {
  for (const Operator* op : all_operators()) {
    if (same_letters(name, op->id) || same_letters(name, op->name())) return op;
  }
  return nullptr;
}

const Operator& get_operator(std::string_view name) {
  if (const Operator* op = find_operator(name)) return *op;
  std::vector<std::string_view> known(all_operators().size());
  std::ranges::transform(all_operators(), known.begin(), &Operator::name);
  fail<Unsupported>("unknown operator '{}'; known: {}", name, fmt::join(known, ", "));
}

}  // namespace wgops::ops

std::vector<wgops::TensorSpec> wgops::infer_outputs(const Request& request) {
  const ops::Operator& op = ops::get_operator(request.op);
  return with_context(op.name(), [&] { return ops::infer_unlabelled(op, request); });
}
