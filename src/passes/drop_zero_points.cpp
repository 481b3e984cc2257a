// Leaves out the zero points of 8-bit weights where they are all 0, as they mostly are. The product then
// loads the weights as they lie, and no kernel subtracts first.
#include <algorithm>

#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {

void drop_zero_points(Network& network) {
  Editor::rewrite(network, [](Editor& editor, Node& node) {
    const std::string_view name = node.op->name();
    if (!name.ends_with("Integer") && name.find("QLinear") == std::string_view::npos && name != "QAttention")
      return;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const std::string_view operand = node.op->inputs[i].name;
      const HostTensor* points = editor.constant(node.inputs[i]);
      if (operand.ends_with("zero_point") && operand != "y_zero_point" && points != nullptr &&
          !points->remote && std::ranges::count(points->data, std::byte{0}) == std::ssize(points->data))
        node.inputs[i] =
            editor.add_constant(std::make_shared<HostTensor>(TensorSpec{points->spec.dtype, {0}}));
    }
  });
}

}  // namespace wgops::passes
