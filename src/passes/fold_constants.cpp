// Computes on the host the small tensors that depend on constants alone. Large ones are left to the GPU.
#include <algorithm>

#include "graph/plan.hpp"
#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {

void fold_constants(Network& network) {
  std::vector<graph::TensorInfo> tensors(network.names.size());
  for (const auto& [id, tensor] : network.constants) tensors[id] = {tensor->spec, tensor};
  Editor::rewrite(network, [&](Editor& editor, Node& node) {
    const auto known = [&](Id id) { return editor.constant(id) != nullptr; };
    if (node.outputs.size() > 1 || node.op->name() == "Identity" ||
        !std::ranges::all_of(node.inputs, known) ||
        !std::ranges::all_of(node.host_operands, known, &Node::HostOperand::second) ||
        graph::resolve_node(network, node, tensors))
      return;
    const graph::TensorInfo folded = tensors[node.outputs[0]];
    forward(node, editor.add_constant(folded.data));
    tensors.push_back(folded);
  });
}

}  // namespace wgops::passes
