// Stores a convolution's constant filters with the channels innermost, which its kernels load as vectors. The
// first Transpose runs once, at load. The second undoes it, and is only a view.
#include <algorithm>
#include <array>
#include <numeric>

#include "graph/plan.hpp"
#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {

void reorder_filters(Network& network) {
  constexpr std::array<std::string_view, 3> kConvolutions{"Conv", "FusedConv", "ConvInteger"};
  std::vector<std::optional<TensorSpec>> specs = graph::constant_specs(network);
  Editor::rewrite(network, [&](Editor& editor, Node& node) {
    const bool transposed = node.op->name() == "ConvTranspose";
    const bool scaled = node.op->name().ends_with("QLinearConv");
    if (!transposed && !scaled && std::ranges::count(kConvolutions, node.op->name()) == 0) return;
    Id& filters = node.inputs[scaled ? 3 : 1];
    if (!specs[filters] || specs[filters]->shape.size() < 3 || editor.readers(filters) > 1) return;
    // The spatial axes, the input's channels, and the output's.
    Ints perm(specs[filters]->shape.size());
    std::iota(perm.begin(), perm.end(), 2);
    perm[perm.size() - 2] = transposed ? 0 : 1;
    perm.back() = transposed ? 1 : 0;
    Ints back(perm.size());
    for (std::size_t axis = 0; axis < perm.size(); ++axis) back[perm[axis]] = static_cast<std::int64_t>(axis);
    filters =
        editor.add("Transpose", {editor.add("Transpose", {filters}, {{"perm", perm}})}, {{"perm", back}});
  });
}

}  // namespace wgops::passes
