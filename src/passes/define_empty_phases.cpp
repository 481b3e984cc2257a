// Gives a phase to the empty bins of a Fourier transform. Exporters write atan2 as Atan(imaginary / real),
// which is NaN for 0 / 0. Other runtimes leave rounding noise in such a bin, and vocoders rely on that. Ours
// often gives the exact 0.
#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {
namespace {

constexpr int kMostMoves = 8;

/// The transform of which the tensor is a part. Null if there is none.
const Node* transform_of(const Editor& editor, Id id) {
  for (int moves = 0; moves < kMostMoves; ++moves) {
    for (const std::string_view op : {"STFT", "DFT"}) {
      if (const Node* transform = editor.made_by(id, op)) return transform;
    }
    for (const std::string_view op : {"Gather", "Reshape", "Slice", "Split", "Squeeze", "Transpose"}) {
      if (const Node* move = editor.made_by(id, op)) id = move->inputs[0];
    }
  }
  return nullptr;
}

}  // namespace

void define_empty_phases(Network& network) {
  Editor::rewrite(network, [](Editor& editor, Node& node) {
    const Node* ratio = node.op->name() == "Atan" ? editor.made_by(node.inputs[0], "Div") : nullptr;
    if (ratio == nullptr) return;
    const Id imaginary = ratio->inputs[0];
    const Node* transform = transform_of(editor, imaginary);
    if (transform == nullptr || transform != transform_of(editor, ratio->inputs[1])) return;
    const Id nonzero = editor.add("Cast", {imaginary}, {{"to", "bool"}});
    node.inputs[0] = editor.add("Where", {nonzero, node.inputs[0], imaginary});
  });
}

}  // namespace wgops::passes
