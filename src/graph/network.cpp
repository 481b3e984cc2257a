#include "graph/network.hpp"

#include <algorithm>
#include <atomic>
#include <ranges>

namespace wgops::graph {
namespace {

bool any_marked(const std::vector<Id>& ids, const std::vector<bool>& marks) {
  return std::ranges::any_of(ids, [&](Id id) { return marks[id]; });
}

}  // namespace

std::vector<Id> Node::all_inputs() const {
  std::vector<Id> ids = inputs;
  for (const auto& [operand, id] : host_operands) ids.push_back(id);
  return ids;
}

std::vector<bool> Network::drop_unneeded() {
  std::vector<bool> needed(names.size());
  for (const Id id : outputs) needed[id] = true;
  for (const Node& node : std::views::reverse(nodes)) {
    if (!any_marked(node.outputs, needed)) continue;
    for (const Id id : node.all_inputs()) needed[id] = true;
  }
  std::erase_if(nodes, [&](const Node& node) { return !any_marked(node.outputs, needed); });
  std::erase_if(constants, [&](const auto& constant) { return !needed[constant.first]; });
  return needed;
}

std::vector<bool> Network::read_on_host() const {
  std::vector<bool> on_host(names.size());
  for (const Node& node : std::views::reverse(nodes)) {
    for (const auto& [operand, id] : node.host_operands) {
      if (!operand->is_scalar) on_host[id] = true;
    }
    if (node.op->controls || !any_marked(node.outputs, on_host)) continue;
    for (const Id id : node.read_inputs()) on_host[id] = true;
  }
  return on_host;
}

std::vector<Id> Node::read_inputs() const {
  std::vector<Id> ids;
  ids.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!operand_at(op->inputs, i).spec_only) ids.push_back(inputs[i]);
  }
  for (const auto& [operand, id] : host_operands) {
    if (operand->is_scalar) ids.push_back(id);
  }
  return ids;
}

void Network::renew_serial() {
  static std::atomic<std::uint64_t> count = 0;
  serial = ++count;
}

const Node* Network::first_control() const {
  const auto found = std::ranges::find_if(nodes, [](const Node& node) { return node.op->controls; });
  return found != nodes.end() ? &*found : nullptr;
}

void Network::mark_host_inputs() {
  const std::vector<bool> on_host = read_on_host();
  for (Input& input : inputs) input.on_host = on_host[input.id];
}

std::vector<std::string> Network::device_input_names() const {
  std::vector<std::string> result;
  for (const Input& input : inputs) {
    if (input.in_request()) result.push_back(input.name);
  }
  return result;
}

std::vector<std::string> Network::output_names() const {
  std::vector<std::string> result(outputs.size());
  std::ranges::transform(outputs, result.begin(), [&](Id id) { return names[id]; });
  return result;
}

std::vector<ops::InPlace> Network::caches() const {
  std::vector<ops::InPlace> found;
  if (std::ranges::all_of(nodes, [](const Node& node) { return node.op->updates.empty(); })) return found;
  std::vector<std::size_t> readers(names.size());
  std::vector<std::optional<Id>> updated(names.size());
  for (const Id id : outputs) ++readers[id];
  for (const Node& node : nodes) {
    for (const Id id : node.read_inputs()) ++readers[id];
    for (const auto& [input, output] : node.op->updates) {
      if (input < node.inputs.size() && output < node.outputs.size())
        updated[node.inputs[input]] = node.outputs[output];
    }
  }
  std::size_t position = 0;
  for (const Input& input : inputs) {
    if (!input.in_request()) continue;
    const auto output = std::ranges::find(outputs, updated[input.id]);
    if (readers[input.id] == 1 && output != outputs.end())
      found.push_back({position, static_cast<std::size_t>(output - outputs.begin())});
    ++position;
  }
  return found;
}

}  // namespace wgops::graph
