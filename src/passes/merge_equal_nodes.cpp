// Computes once what several nodes compute alike. Exporters repeat small constants and arithmetic on shapes.
#include <map>
#include <tuple>

#include "core/attributes.hpp"
#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {
namespace {

/// Comparing larger constants would cost more than their copies do.
constexpr std::size_t kMaxMergedBytes = 128;

}  // namespace

void merge_equal_nodes(Network& network) {
  std::map<std::tuple<DType, Shape, std::vector<std::byte>>, Id> constants;
  // Attributes go by their text, since NaN has no order and the two zeros compare equal.
  using Work = std::tuple<const ops::Operator*, std::vector<Id>, std::vector<Node::HostOperand>,
                          std::vector<std::string>>;
  std::map<Work, Id> done;
  Editor::rewrite(network, [&](Editor& editor, Node& node) {
    const auto merge_constant = [&](Id& id) {
      const HostTensor* tensor = editor.constant(id);
      if (tensor == nullptr || tensor->spec.bytes() > kMaxMergedBytes) return;
      id = constants.try_emplace({tensor->spec.dtype, tensor->spec.shape, tensor->data}, id).first->second;
    };
    for (Id& id : node.inputs) merge_constant(id);
    for (auto& [operand, id] : node.host_operands) merge_constant(id);
    if (node.outputs.size() > 1 || node.op->name() == "Identity") return;
    std::vector<std::string> attributes;
    for (const auto& [name, value] : node.attributes)
      attributes.push_back(name + std::to_string(value.index()) + to_string(value));
    const auto [earlier, is_new] =
        done.try_emplace({node.op, node.inputs, node.host_operands, std::move(attributes)}, node.outputs[0]);
    if (!is_new) forward(node, earlier->second);
  });
}

}  // namespace wgops::passes
