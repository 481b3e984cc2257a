// Finds x * (1 + erf(x / sqrt(2))) / 2, with its factors in any order. Gelu takes half the instructions.
#include <cmath>
#include <numbers>

#include "core/dtype.hpp"
#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {
namespace {

/// A product as a number and the tensors that are no constants.
struct Factors {
  double number = 1;
  DType dtype = DType::float32;  ///< of its constants
  std::vector<Id> tensors = {};
};

/// A constant of rank 1 would raise the rank of a scalar.
std::optional<double> number_at(const Editor& editor, Id id) {
  return editor.scalar(id) && editor.constant(id)->spec.shape.empty() ? editor.scalar(id) : std::nullopt;
}

/// Opens up to `depth` levels of Mul, and of Div by a constant, but never the tensor `whole`.
void collect(const Editor& editor, const Node& node, int depth, std::optional<Id> whole, Factors& factors) {
  for (std::size_t side = 0; side < 2; ++side) {
    const Id id = node.inputs[side];
    const Node* product = editor.made_by(id, "Mul");
    const Node* quotient = editor.made_by(id, "Div");
    if (quotient != nullptr && number_at(editor, quotient->inputs[1])) product = quotient;
    if (const std::optional<double> number = number_at(editor, id)) {
      factors.number *= side == 1 && node.op->name() == "Div" ? 1 / *number : *number;
      factors.dtype = editor.constant(id)->spec.dtype;
    } else if (product != nullptr && depth > 0 && id != whole) {
      collect(editor, *product, depth - 1, whole, factors);
    } else {
      factors.tensors.push_back(id);
    }
  }
}

bool is_product(const Editor& editor, const Node& node) {
  return node.op->name() == "Mul" || (node.op->name() == "Div" && number_at(editor, node.inputs[1]));
}

/// The x of 1 + erf(x / sqrt(2)).
std::optional<Id> gate_input(const Editor& editor, Id id) {
  const Node* sum = editor.made_by(id, "Add");
  for (std::size_t side = 0; sum != nullptr && side < 2; ++side) {
    const Node* erf = editor.made_by(sum->inputs[side], "Erf");
    if (erf == nullptr || number_at(editor, sum->inputs[1 - side]) != 1.0) continue;
    const Node* scaled = editor.made_by(erf->inputs[0], "Div");
    if (scaled == nullptr) scaled = editor.made_by(erf->inputs[0], "Mul");
    if (scaled == nullptr || !is_product(editor, *scaled)) continue;
    Factors factors;
    collect(editor, *scaled, 0, {}, factors);
    const double last_place = decode(factors.dtype, encode(factors.dtype, 1) + 1) - 1;
    if (factors.tensors.size() == 1 && std::abs(factors.number * std::numbers::sqrt2 - 1) <= last_place)
      return factors.tensors[0];
  }
  return {};
}

}  // namespace

void recognise_gelu(Network& network) {
  Editor::rewrite(network, [](const Editor& editor, Node& node) {
    if (!is_product(editor, node)) return;
    Factors opened;
    collect(editor, node, 1, {}, opened);
    for (const Id gate : opened.tensors) {
      const std::optional<Id> x = gate_input(editor, gate);
      if (!x) continue;
      Factors factors;
      collect(editor, node, 1, x, factors);
      if (factors.number == 0.5 && std::ranges::is_permutation(factors.tensors, std::vector{*x, gate}))
        return replace(node, ops::get_operator("Gelu"), {*x});
    }
  });
}

}  // namespace wgops::passes
