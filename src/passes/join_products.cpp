// Makes one product of those that multiply one tensor by constant matrices, as attention's three projections
// do. It has more tiles to fill the GPU with, and its parts are views.
#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {
namespace {

/// A larger matrix fills the GPU by itself, and a joined one must still fit WebGPU's default binding.
constexpr std::uint64_t kMaxJoinedBytes = 64 << 20;
constexpr std::size_t kMaxJoined = 6;

struct Member {
  Id matrix;
  Id result;               ///< after the bias, if it has one
  std::vector<Id> scales;  ///< of an integer product: those of its input and of its matrix
  std::optional<Id> bias = {};
};

struct Group {
  std::vector<Member> members;
  std::uint64_t bytes = 0;
  std::vector<std::string> labels = {};  ///< of the MatMuls
  std::vector<Id> parts = {};            ///< once it is joined
};

DType result_dtype(const Editor& editor, const Member& member) {
  return member.scales.empty() ? editor.constant(member.matrix)->spec.dtype : DType::float32;
}

std::vector<Id> add_joined(Editor& editor, Id input, const Group& group) {
  std::vector<Id> matrices;
  std::vector<Id> biases;
  std::vector<Id> scales;
  Ints widths;
  const bool biased =
      std::ranges::any_of(group.members, [](const Member& member) { return member.bias.has_value(); });
  for (const Member& member : group.members) {
    const TensorSpec& spec = editor.constant(member.matrix)->spec;
    matrices.push_back(member.matrix);
    widths.push_back(spec.shape[1]);
    if (!member.scales.empty())
      scales.push_back(editor.add("Expand", {member.scales[1]}, {{"shape", Ints{spec.shape[1]}}}));
    if (!biased) continue;
    biases.push_back(member.bias ? *member.bias
                                 : editor.add_constant(std::make_shared<HostTensor>(
                                       TensorSpec{result_dtype(editor, member), {spec.shape[1]}})));
  }
  const Attributes last_axis{{"axis", std::int64_t{-1}}};
  editor.use_label(fmt::format("{}", fmt::join(group.labels, " + ")));
  const Id matrix = editor.add("Concat", matrices, last_axis);
  Id joined = scales.empty() ? editor.add("MatMul", {input, matrix})
                             : editor.add("wgops.ScaledMatMul", {input, matrix, group.members[0].scales[0],
                                                                 editor.add("Concat", scales, last_axis)});
  if (biased) joined = editor.add("Add", {joined, editor.add("Concat", biases, last_axis)});
  return editor.add("Split", {joined}, {{"axis", std::int64_t{-1}}, {"split", widths}}, widths.size());
}

}  // namespace

void join_products(Network& network) {
  std::vector<Group> groups;
  std::vector<Id> inputs;
  std::map<std::tuple<Id, DType, std::int64_t>, std::size_t> open;
  std::map<Id, std::pair<std::size_t, std::size_t>>
      places;  // of a member's result: its group, and where in it
  Editor::rewrite(network, [&](const Editor& editor, const Node& node) {
    for (std::size_t side = 0; node.op->name() == "Add" && side < 2; ++side) {
      const auto place = places.find(node.inputs[side]);
      const HostTensor* bias = editor.constant(node.inputs[1 - side]);
      if (place == places.end() || bias == nullptr || editor.readers(place->first) > 1) continue;
      Member& member = groups[place->second.first].members[place->second.second];
      const TensorSpec& matrix = editor.constant(member.matrix)->spec;
      if (member.bias || bias->spec != TensorSpec{result_dtype(editor, member), {matrix.shape[1]}}) continue;
      member = {member.matrix, node.outputs[0], member.scales, node.inputs[1 - side]};
      places[member.result] = place->second;
      places.erase(place);
    }
    const bool is_product = node.op->name() == "MatMul" || node.op->id == "wgops.ScaledMatMul";
    const HostTensor* matrix = is_product ? editor.constant(node.inputs[1]) : nullptr;
    if (matrix == nullptr || matrix->spec.shape.size() != 2 || editor.readers(node.inputs[1]) > 1) return;
    std::size_t& number =
        open.try_emplace({node.inputs[0], matrix->spec.dtype, matrix->spec.shape[0]}, groups.size())
            .first->second;
    if (number == groups.size() || groups[number].members.size() == kMaxJoined ||
        groups[number].bytes + matrix->spec.bytes() > kMaxJoinedBytes) {
      number = groups.size();
      groups.emplace_back();
      inputs.push_back(node.inputs[0]);
    }
    places[node.outputs[0]] = {number, groups[number].members.size()};
    groups[number].members.push_back(
        {node.inputs[1], node.outputs[0], {node.inputs.begin() + 2, node.inputs.end()}});
    groups[number].labels.push_back(node.label);
    groups[number].bytes += matrix->spec.bytes();
  });

  Editor::rewrite(network, [&](Editor& editor, Node& node) {
    const auto place = places.find(node.outputs[0]);
    if (place == places.end()) return;
    Group& group = groups[place->second.first];
    if (group.members.size() == 1) return;
    if (group.parts.empty()) group.parts = add_joined(editor, inputs[place->second.first], group);
    forward(node, group.parts[place->second.second]);
  });
}

}  // namespace wgops::passes
