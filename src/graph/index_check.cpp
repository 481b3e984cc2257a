#include "graph/index_check.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "ops/host_operand.hpp"

namespace wgops::graph {
namespace {

Id append_node(Network& network, const std::string& label, std::string_view op, std::vector<Id> inputs,
               Attributes attributes) {
  const Id output = network.names.size();
  network.names.push_back(fmt::format("index check #{}", output));
  network.nodes.push_back({.op = &ops::get_operator(op),
                           .label = label,
                           .attributes = std::move(attributes),
                           .inputs = std::move(inputs),
                           .outputs = {output}});
  return output;
}

}  // namespace

bool takes_indices(const ops::Operator& op) {
  return op.id == "ai.onnx.Gather" || op.id == "ai.onnx.GatherElements";
}

IndexRange index_range(const HostTensor& indices) {
  IndexRange range{std::numeric_limits<std::int64_t>::max(), std::numeric_limits<std::int64_t>::min()};
  const std::uint64_t count = indices.spec.elements();
  for (std::uint64_t i = 0; i < count; ++i) {
    const auto index = static_cast<std::int64_t>(whole_value(indices.spec.dtype, indices.bits(i)));
    range = {std::min(range.lowest, index), std::max(range.highest, index)};
  }
  return range;
}

std::optional<std::string> index_fault(IndexRange range, std::int64_t extent) {
  if (range.lowest > range.highest || (range.lowest >= -extent && range.highest < extent)) return {};
  return fmt::format("index {} is out of range for an axis of {} elements",
                     range.highest >= extent ? range.highest : range.lowest, extent);
}

IndexCheck::IndexCheck(Network& network) {
  std::unordered_map<Id, std::optional<IndexRange>> constant_ranges;
  const std::unordered_map<Id, std::shared_ptr<const HostTensor>> constants(network.constants.begin(),
                                                                            network.constants.end());
  std::vector<Id> extents;
  std::vector<Id> ends;
  const std::size_t own_nodes = network.nodes.size();
  for (std::size_t i = 0; i < own_nodes; ++i) {
    if (!takes_indices(*network.nodes[i].op)) continue;
    const Node node = network.nodes[i];
    const auto add = [&](std::string_view op, Id input, Attributes attributes) {
      return append_node(network, node.label, op, {input}, std::move(attributes));
    };
    const std::int64_t axis =
        with_context(node.label, [&] { return get_int(node.attributes, "axis"); }).value_or(0);
    Attributes one_axis{{"start", axis}};
    if (axis != -1 && axis < std::numeric_limits<std::int64_t>::max()) one_axis["end"] = axis + 1;
    extents.push_back(add("Shape", node.inputs[0], std::move(one_axis)));

    std::optional<IndexRange>& known = constant_ranges[node.inputs[1]];
    if (const auto constant = constants.find(node.inputs[1]); !known && constant != constants.end())
      known = index_range(*constant->second);
    gathers_.push_back({node.label, known});
    if (known) continue;
    const Id list = add("Reshape", node.inputs[1], {{"shape", Ints{-1}}});
    for (const std::string_view reduce : {"ReduceMin", "ReduceMax"})
      ends.push_back(add("Cast", add(reduce, list, {}), {{"to", "int64"}}));
  }
  // Apart, so that the host joins the extents, which it knows.
  for (const std::vector<Id>* numbers : {&extents, &ends}) {
    constexpr auto kMost = static_cast<std::ptrdiff_t>(ops::kMaxHostOperandElements);
    for (auto first = numbers->begin(); first != numbers->end();) {
      const std::ptrdiff_t count = std::min(kMost, numbers->end() - first);
      network.outputs.push_back(
          append_node(network, "index check", "Concat", {first, first + count}, {{"axis", 0}}));
      outputs_.push_back({DType::int64, {count}});
      first += count;
    }
  }
  network.renew_serial();
}

std::optional<std::string> IndexCheck::first_fault(std::span<const std::int64_t> values) const {
  std::size_t next_end = gathers_.size();
  for (std::size_t i = 0; i < gathers_.size(); ++i) {
    const Gather& gather = gathers_[i];
    const IndexRange range =
        gather.constant_range ? *gather.constant_range : IndexRange{values[next_end], values[next_end + 1]};
    if (!gather.constant_range) next_end += 2;
    if (const auto fault = index_fault(range, values[i])) return fmt::format("{}: {}", gather.label, *fault);
  }
  return {};
}

}  // namespace wgops::graph
