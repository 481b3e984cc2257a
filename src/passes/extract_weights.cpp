// Takes what depends on constants alone out of the network, into recipes that run once.
#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "graph/plan.hpp"
#include "graph/subnetwork.hpp"
#include "ops/host_operand.hpp"
#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {
namespace {

/// So few numbers stay on the host, where they become a shader's parameters or take part in shapes.
constexpr std::uint64_t kMaxHostElements = 16;
/// A result that is larger than its operands, as that of an Expand or a widening Cast is, is better computed
/// where it is used, unless it is this small.
constexpr std::uint64_t kMaxGrownBytes = 64 << 10;

bool is_view(const Node& node) { return node.op->reshapes || node.op->name() == "Transpose"; }

/// For each node, whether it moves to a recipe. A last view stays, since it is free and its input may be
/// shared.
std::vector<bool> choose_nodes(const Network& network, const std::vector<std::optional<TensorSpec>>& specs) {
  const std::vector<bool> on_host = network.read_on_host();
  // For each tensor of a recipe, the bytes of the constants behind it. A shared one counts more than once.
  std::vector<std::uint64_t> behind(specs.size());
  for (const auto& [id, tensor] : network.constants) behind[id] = tensor->spec.bytes();
  for (const Node& node : network.nodes) {
    std::uint64_t bytes = 0;
    for (const Id id : node.read_inputs()) bytes = std::min(bytes + behind[id], std::uint64_t{1} << 60);
    for (const Id id : node.outputs) behind[id] = bytes;
  }
  std::vector<bool> moves(network.nodes.size());
  std::vector<bool> in_recipe(specs.size());
  std::vector<bool> under_view(specs.size());
  for (std::size_t i = moves.size(); i-- > 0;) {
    const Node& node = network.nodes[i];
    const Id result = node.outputs[0];
    if (!specs[result] || std::ranges::any_of(node.outputs, [&](Id id) { return on_host[id]; })) continue;
    const bool grows = specs[result]->bytes() > std::max(behind[result], kMaxGrownBytes);
    const bool stays = grows || (is_view(node) && !(under_view[result] && node.op->name() == "Transpose"));
    moves[i] = !stays || std::ranges::any_of(node.outputs, [&](Id id) { return in_recipe[id]; });
    for (const Id id : node.inputs) {
      in_recipe[id] = in_recipe[id] || moves[i];
      under_view[id] = node.op->name() == "Transpose";
    }
  }
  return moves;
}

/// Tensors that one recipe computes share a root.
class Components {
 public:
  explicit Components(std::size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  Id root(Id id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }
  void join(Id a, Id b) { parents_[root(a)] = root(b); }

 private:
  std::vector<Id> parents_;
};

}  // namespace

Packed extract_weights(Network network) {
  const std::vector<std::optional<TensorSpec>> specs = graph::constant_specs(network);
  const std::vector<bool> on_host = network.read_on_host();
  std::vector<bool> moves = choose_nodes(network, specs);
  const std::vector<std::shared_ptr<const HostTensor>> constants = constants_by_id(network);

  // A recipe also holds the nodes behind its host operands and its shapes, which may stay in the network too.
  std::vector<bool> wanted(specs.size());
  std::vector<bool> copied = moves;
  Components components(specs.size());
  for (std::size_t i = moves.size(); i-- > 0;) {
    const Node& node = network.nodes[i];
    copied[i] = moves[i] || std::ranges::any_of(node.outputs, [&](Id id) { return wanted[id]; });
    if (!copied[i]) continue;
    for (const std::vector<Id>& ids : {node.all_inputs(), node.outputs}) {
      for (const Id id : ids) {
        wanted[id] = true;
        if (!constants[id]) components.join(id, node.outputs[0]);
      }
    }
  }
  std::map<Id, graph::Subnetwork> recipes;
  std::vector<bool> made(specs.size());
  std::vector<Node> staying;
  for (std::size_t i = 0; i < moves.size(); ++i) {
    Node& node = network.nodes[i];
    if (copied[i])
      recipes.try_emplace(components.root(node.outputs[0]), network, constants).first->second.add(node);
    for (const Id id : node.outputs) made[id] = moves[i];
    if (!moves[i]) staying.push_back(std::move(node));
  }
  network.nodes = std::move(staying);
  const std::vector<bool> needed = network.drop_unneeded();

  Packed packed;
  for (Id id = 0; id < made.size(); ++id) {
    if (made[id] && needed[id]) recipes.at(components.root(id)).add_output(id);
  }
  for (auto& [root, recipe] : recipes) {
    if (recipe.outputs.empty()) continue;
    for (const Id id : recipe.outputs) network.weights.emplace_back(id, *specs[id]);
    recipe.network.drop_unneeded();
    packed.recipes.push_back(std::move(recipe.network));
  }
  std::erase_if(network.constants, [&](const auto& constant) {
    const auto& [id, tensor] = constant;
    // Only the host can compute with float64.
    const std::uint64_t most =
        tensor->spec.dtype == DType::float64 ? ops::kMaxHostOperandElements : kMaxHostElements;
    if (on_host[id] || tensor->spec.elements() <= most) return false;
    network.weights.emplace_back(id, tensor->spec);
    packed.copied.push_back(tensor);
    return true;
  });
  network.renew_serial();
  packed.network = std::move(network);
  return packed;
}

}  // namespace wgops::passes
