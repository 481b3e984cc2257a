#pragma once

#include "graph/network.hpp"

/// Networks in which values that the GPU computes decide shapes, or which nodes run. Such a network has
/// control nodes, which the host runs, and between them segments, each planned when its inputs' shapes are
/// known.
namespace wgops::graph {

/// Gives each counting node its count and each unseeded random one its key, and puts a `wgops.Read` wherever
/// the host needs a tensor that only the GPU can compute.
void add_control_nodes(Network& network);

struct Segment {
  Network network;              ///< unless it is a control node
  std::optional<Node> control;  ///< its `inputs` and `outputs` are those below
  std::vector<Id> inputs;       ///< in the network that was split
  std::vector<Id> outputs;
  std::vector<Id> last_used = {};  ///< what no later segment reads
};

struct Segments {
  std::vector<Segment> all;  ///< in order
  std::vector<Id> outputs;
  std::vector<std::pair<Id, std::shared_ptr<const HostTensor>>>
      constants;  ///< that are read outside a network
};

/// With as few segments as may be. What follows from inputs, constants and shapes alone is in each that needs
/// it.
Segments split(const Network& network);

}  // namespace wgops::graph
