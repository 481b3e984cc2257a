// Makes one MatMulNBits of those that read one tensor, as the gate and the up projection of a decoder do. Its
// input is then read, and normalised, once.
#include <algorithm>
#include <map>
#include <numeric>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {
namespace {

/// So that the joined levels still fit WebGPU's default binding.
constexpr std::uint64_t kMaxJoinedLevelBytes = 96 << 20;
constexpr std::size_t kGroupIndices = 4;

struct QuantizedGroup {
  std::vector<Node> members;
  std::uint64_t bytes = 0;
  std::vector<Id> parts = {};  ///< once it is joined
};

/// What products must share to be joined. Empty if the node's other operands are not constants of its own.
std::string joining_key(const Editor& editor, const Node& node) {
  const std::int64_t columns = get_int(node.attributes, "N").value_or(0);
  std::string key = std::to_string(node.inputs[0]);
  for (std::size_t i = 1; i < node.inputs.size(); ++i) {
    const HostTensor* operand = editor.constant(node.inputs[i]);
    if (operand == nullptr || columns <= 0 || operand->spec.elements() % columns != 0 ||
        (operand->spec.elements() > 0 && (i == kGroupIndices || editor.readers(node.inputs[i]) > 1)))
      return "";
    key += fmt::format(" {} {}", dtype_name(operand->spec.dtype), operand->spec.elements() / columns);
  }
  for (const auto& [name, value] : node.attributes) key += name == "N" ? "" : name + to_string(value);
  return key;
}

std::vector<Id> add_joined_product(Editor& editor, const std::vector<Node>& members) {
  std::vector<Id> inputs = members[0].inputs;
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    if (editor.constant(inputs[i])->spec.elements() == 0) continue;
    std::vector<Id> lists(members.size());
    std::ranges::transform(members, lists.begin(), [&](const Node& member) {
      return editor.add("Reshape", {member.inputs[i]}, {{"shape", Ints{-1}}});
    });
    inputs[i] = editor.add("Concat", lists, {{"axis", std::int64_t{0}}});
  }
  Ints widths;
  std::vector<std::string_view> labels;
  for (const Node& member : members) {
    widths.push_back(get_int(member.attributes, "N").value());
    labels.push_back(member.label);
  }
  Attributes attributes = members[0].attributes;
  attributes["N"] = std::reduce(widths.begin(), widths.end());
  editor.use_label(fmt::format("{}", fmt::join(labels, " + ")));
  return editor.add("Split", {editor.add("MatMulNBits", inputs, attributes)},
                    {{"axis", std::int64_t{-1}}, {"split", widths}}, widths.size());
}

}  // namespace

void join_quantized_products(Network& network) {
  std::map<std::string, QuantizedGroup> groups;
  std::map<Id, std::pair<QuantizedGroup*, std::size_t>> places;
  Editor::rewrite(network, [&](const Editor& editor, const Node& node) {
    const std::string key = node.op->name() == "MatMulNBits" ? joining_key(editor, node) : "";
    if (key.empty()) return;
    QuantizedGroup& group = groups[key];
    const std::uint64_t bytes = editor.constant(node.inputs[1])->spec.bytes();
    if (group.bytes + bytes > kMaxJoinedLevelBytes) return;
    places[node.outputs[0]] = {&group, group.members.size()};
    group.members.push_back(node);
    group.bytes += bytes;
  });
  if (places.empty()) return;
  Editor::rewrite(network, [&](Editor& editor, Node& node) {
    const auto place = places.find(node.outputs[0]);
    if (place == places.end()) return;
    const auto [group, position] = place->second;
    if (group->members.size() == 1) return;
    if (group->parts.empty()) group->parts = add_joined_product(editor, group->members);
    forward(node, group->parts[position]);
  });
}

}  // namespace wgops::passes
