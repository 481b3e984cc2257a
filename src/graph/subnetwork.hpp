#pragma once

#include <map>
#include <span>

#include "graph/network.hpp"

namespace wgops::graph {

/// Each tensor's values if it is a constant, and else null.
std::vector<std::shared_ptr<const HostTensor>> constants_by_id(const Network& network);

/// Builds a network from some nodes of another, with its tensors numbered anew. Ids are the other's.
class Subnetwork {
 public:
  Subnetwork(const Network& from, std::span<const std::shared_ptr<const HostTensor>> constants)
      : from_(&from), constants_(constants) {}

  /// Its dtype and shape are not declared.
  void add_input(Id id);
  void add(Node node);
  void add_output(Id id);

  Network network;
  std::vector<Id> inputs;
  std::vector<Id> outputs;

 private:
  Id own_id(Id id);

  const Network* from_;
  std::span<const std::shared_ptr<const HostTensor>> constants_;
  std::map<Id, Id> ids_;
};

}  // namespace wgops::graph
