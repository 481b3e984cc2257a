// Finds x / sqrt(mean(x * x) + epsilon), where x may be y - mean(y): RMSNorm and LayerNorm as exporters spell
// them out. The scale and the bias that follow need no pattern, since they fuse into the norm's stores.
#include "ops/reduce/normalize.hpp"
#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {
namespace {

struct MeanOf {
  Id input;
  Ints axes;
};

std::optional<MeanOf> mean_of(const Editor& editor, Id id) {
  const Node* mean = editor.made_by(id, "ReduceMean");
  if (mean == nullptr) return {};
  const auto keeps = mean->attributes.find("keepdims");
  const std::optional<Ints> axes = editor.ints(*mean, "axes");
  if (!axes || axes->empty() ||
      (keeps != mean->attributes.end() && keeps->second != Attribute(std::int64_t{1})))
    return {};
  return MeanOf{mean->inputs[0], *axes};
}

std::optional<Id> power_base(const Editor& editor, Id id, double exponent) {
  const Node* power = editor.made_by(id, "Pow");
  if (power == nullptr) return {};
  const HostTensor* given = editor.constant(power->inputs[1]);
  const bool whole = given != nullptr && given->spec == TensorSpec{DType::int64} &&
                     static_cast<double>(given->bits(0)) == exponent;
  return whole || editor.scalar(power->inputs[1]) == exponent ? std::optional(power->inputs[0])
                                                              : std::nullopt;
}

std::optional<Id> root_of(const Editor& editor, Id id) {
  const Node* root = editor.made_by(id, "Sqrt");
  return root != nullptr ? root->inputs[0] : power_base(editor, id, 0.5);
}

std::optional<Id> inverse_root_of(const Editor& editor, Id id) {
  if (const Node* inverse = editor.made_by(id, "Reciprocal")) return root_of(editor, inverse->inputs[0]);
  const Node* quotient = editor.made_by(id, "Div");
  if (quotient != nullptr && editor.scalar(quotient->inputs[0]) == 1.0)
    return root_of(editor, quotient->inputs[1]);
  return power_base(editor, id, -0.5);
}

bool is_square_of(const Editor& editor, Id id, Id x) {
  const Node* product = editor.made_by(id, "Mul");
  return product != nullptr ? product->inputs == std::vector{x, x} : power_base(editor, id, 2) == x;
}

/// The node divides `x` by the root of `radicand`.
bool replace_norm(const Editor& editor, Node& node, Id x, std::optional<Id> radicand) {
  const Node* sum = radicand ? editor.made_by(*radicand, "Add") : nullptr;
  for (std::size_t side = 0; sum != nullptr && side < 2; ++side) {
    const std::optional<double> epsilon = editor.scalar(sum->inputs[side]);
    const std::optional<MeanOf> squares = mean_of(editor, sum->inputs[1 - side]);
    if (!epsilon || !squares || !is_square_of(editor, squares->input, x)) continue;
    const Node* difference = editor.made_by(x, "Sub");
    const std::optional<MeanOf> mean =
        difference != nullptr ? mean_of(editor, difference->inputs[1]) : std::nullopt;
    const bool centered = mean && mean->input == difference->inputs[0] && mean->axes == squares->axes;
    replace(node, ops::spelled_out_norm(), {centered ? mean->input : x},
            {{"axes", squares->axes}, {"epsilon", *epsilon}, {"centered", std::int64_t{centered}}});
    return true;
  }
  return false;
}

}  // namespace

void recognise_norms(Network& network) {
  Editor::rewrite(network, [](const Editor& editor, Node& node) {
    const std::vector<Id> inputs = node.inputs;
    if (node.op->name() == "Div") replace_norm(editor, node, inputs[0], root_of(editor, inputs[1]));
    if (node.op->name() == "Mul" &&
        !replace_norm(editor, node, inputs[0], inverse_root_of(editor, inputs[1])))
      replace_norm(editor, node, inputs[1], inverse_root_of(editor, inputs[0]));
  });
}

}  // namespace wgops::passes
