// Prints docs/operators.md from the operators' contracts.
#include <fmt/format.h>

#include "ops/operator.hpp"

namespace {

using wgops::ops::Operand;

void print_operands(std::string_view role, const std::vector<Operand>& operands) {
  for (const Operand& operand : operands) {
    fmt::print("| `{}{}{} | {} | {} |\n", operand.name, operand.repeats ? "_0` and so on" : "`",
               operand.alias.empty() ? "" : fmt::format(" or `{}`", operand.alias), role, operand.summary);
  }
}

}  // namespace

int main() try {
  fmt::print(
      "<!-- Generated from src/ops: build/release/tests/operator_reference > docs/operators.md -->\n"
      "# Operators\n\n"
      "Call an operator by its id, or by the last part of it. A *host operand* is a tensor in ONNX that "
      "wgops\n"
      "reads on the host, so the APIs take it among the attributes. `wgops ops OP` also lists the kernel\n"
      "variants.\n\n"
      "1,496 of ONNX 1.22's own tests pass on the device, in `./check`. These are left out:\n\n"
      "| Tests | Why |\n|---|---|\n"
      "| of other operators, strings, sequences, optionals, 8-bit floats, 2-bit integers, float64 arithmetic "
      "| wgops refuses them |\n"
      "| 8 of training | wgops only infers |\n"
      "| 2 of Resize with `align_corners` | they divide by a fractional length, against ONNX's text, ONNX "
      "Runtime and PyTorch |\n"
      "| 1 of Bernoulli | it expects NumPy's random numbers |\n"
      "| 2 of the inverse DFT | they expect rounding noise where we give the exact 0, and are held to 1e-7 "
      "of their largest value instead |\n");
  for (const wgops::ops::Operator* op : wgops::ops::all_operators()) {
    fmt::print("\n## {}\n\n`{}`. {}\n\nDtypes: {}.\n\n| Name | Role | Value |\n|---|---|---|\n", op->name(),
               op->id, op->summary, op->dtypes);
    print_operands("input", op->inputs);
    print_operands("output", op->outputs);
    for (const wgops::ops::AttributeInfo& attribute : op->attributes) {
      fmt::print("| `{}` | {} | {} |\n", attribute.name, attribute.is_operand ? "host operand" : "attribute",
                 attribute.summary);
    }
  }
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
