// Finds MatMul(Softmax(x), v), also with PyTorch's Where(IsNaN(p), 0, p) between the two. The scale and the
// mask need no pattern, since they are a map over the product that gives x.
#include "ops/attention/weighted_sum.hpp"
#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {
namespace {

/// The p of Where(IsNaN(p), 0, p), if nothing else reads a part of that.
std::optional<Id> nans_made_zero(const Editor& editor, Id id) {
  const Node* choice = editor.made_by(id, "Where");
  if (choice == nullptr || editor.readers(id) != 1 || editor.scalar(choice->inputs[1]) != 0.0) return {};
  const Id weights = choice->inputs[2];
  const Node* test = editor.made_by(choice->inputs[0], "IsNaN");
  const bool alone = editor.readers(choice->inputs[0]) == 1 && editor.readers(weights) == 2;
  return test != nullptr && test->inputs[0] == weights && alone ? std::optional(weights) : std::nullopt;
}

}  // namespace

void recognise_attention(Network& network) {
  Editor::rewrite(network, [](const Editor& editor, Node& node) {
    if (node.op->name() != "MatMul") return;
    const std::optional<Id> guarded = nans_made_zero(editor, node.inputs[0]);
    const Node* softmax = editor.made_by(guarded.value_or(node.inputs[0]), "Softmax");
    if (softmax == nullptr || editor.readers(node.inputs[0]) != 1) return;
    Attributes attributes = softmax->attributes;
    attributes["nan_to_zero"] = std::int64_t{guarded.has_value()};
    replace(node, ops::spelled_out_attention(), {softmax->inputs[0], node.inputs[1]}, std::move(attributes));
  });
}

}  // namespace wgops::passes
