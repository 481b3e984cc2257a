#include "graph/subnetwork.hpp"

namespace wgops::graph {

std::vector<std::shared_ptr<const HostTensor>> constants_by_id(const Network& network) {
  std::vector<std::shared_ptr<const HostTensor>> constants(network.names.size());
  for (const auto& [id, tensor] : network.constants) constants[id] = tensor;
  return constants;
}

void Subnetwork::add_input(Id id) {
  network.inputs.push_back({{from_->names[id]}, own_id(id), false, true});
  inputs.push_back(id);
}

void Subnetwork::add(Node node) {
  for (Id& id : node.inputs) id = own_id(id);
  for (auto& [operand, id] : node.host_operands) id = own_id(id);
  for (Id& id : node.outputs) id = own_id(id);
  network.nodes.push_back(std::move(node));
}

void Subnetwork::add_output(Id id) {
  network.outputs.push_back(own_id(id));
  outputs.push_back(id);
}

Id Subnetwork::own_id(Id id) {
  const auto [entry, is_new] = ids_.try_emplace(id, network.names.size());
  if (is_new) network.names.push_back(from_->names[id]);
  if (is_new && constants_[id]) network.constants.emplace_back(entry->second, constants_[id]);
  return entry->second;
}

}  // namespace wgops::graph
