// Finds what ONNX Runtime's dynamic quantization makes of a MatMul: DynamicQuantizeLinear, MatMulInteger,
// Cast, and a Mul by the product of the two scales. The levels are then stored once, with their zero point
// taken off.
#include <map>

#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {
namespace {

/// A constant of one element, or of one for each column of the matrix.
bool is_by_column(const Editor& editor, Id id, const HostTensor& matrix, DType dtype) {
  const HostTensor* list = editor.constant(id);
  return list != nullptr && list->spec.dtype == dtype && list->spec.shape.size() <= 1 &&
         (list->spec.elements() == 1 || list->spec.shape == Shape{matrix.spec.shape[1]});
}

/// The constant matrix less its zero point. Nothing if either is of another form.
std::optional<Id> centered_matrix(Editor& editor, const Node& product) {
  const HostTensor& matrix = *editor.constant(product.inputs[1]);
  const HostTensor* zero = product.inputs.size() > 3 ? editor.constant(product.inputs[3]) : nullptr;
  if (product.inputs.size() <= 3 || (zero != nullptr && zero->spec.elements() == 0)) return product.inputs[1];
  if (!is_by_column(editor, product.inputs[3], matrix, matrix.spec.dtype)) return {};
  const auto halves = [&](Id id) { return editor.add("Cast", {id}, {{"to", "float16"}}); };
  return editor.add("Sub", {halves(product.inputs[1]), halves(product.inputs[3])});
}

}  // namespace

void recognise_dynamic_products(Network& network) {
  std::map<const Node*, std::vector<Id>> steps;  // by quantizer
  Editor::rewrite(network, [&](Editor& editor, Node& node) {
    for (std::size_t side = 0; node.op->name() == "Mul" && side < 2; ++side) {
      const Node* cast = editor.made_by(node.inputs[side], "Cast");
      const Node* scales = editor.made_by(node.inputs[1 - side], "Mul");
      const Node* product = cast != nullptr ? editor.made_by(cast->inputs[0], "MatMulInteger") : nullptr;
      if (scales == nullptr || product == nullptr || product->inputs.size() < 3) continue;
      const Node* quantizer = editor.made_by(product->inputs[0], "DynamicQuantizeLinear");
      const HostTensor* matrix = editor.constant(product->inputs[1]);
      if (quantizer == nullptr || quantizer->outputs.size() < 3 ||
          quantizer->outputs[0] != product->inputs[0] || quantizer->outputs[2] != product->inputs[2] ||
          matrix == nullptr || matrix->spec.shape.size() != 2 ||
          (matrix->spec.dtype != DType::int8 && matrix->spec.dtype != DType::uint8))
        continue;
      const std::size_t own = scales->inputs[0] == quantizer->outputs[1] ? 0 : 1;
      if (scales->inputs[own] != quantizer->outputs[1] ||
          !is_by_column(editor, scales->inputs[1 - own], *matrix, DType::float32))
        continue;
      const std::optional<Id> centered = centered_matrix(editor, *product);
      if (!centered) continue;
      std::vector<Id>& rows = steps[quantizer];
      editor.use_label(quantizer->label);
      if (rows.empty()) rows = editor.add("wgops.DynamicSteps", {quantizer->inputs[0]}, {}, 2);
      editor.use_label(product->label);
      forward(node, editor.add("wgops.ScaledMatMul", {rows[0], *centered, rows[1], scales->inputs[1 - own]}));
    }
  });
  // Drops the Identities, so that the products' readers show.
  if (!steps.empty()) Editor::rewrite(network, [](Editor&, Node&) {});
}

}  // namespace wgops::passes
