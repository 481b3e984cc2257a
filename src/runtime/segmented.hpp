#pragma once

#include "graph/segments.hpp"
#include "runtime/call.hpp"

namespace wgops::runtime {

/// A network with control nodes, with each of its segments and subgraphs loaded.
class Segmented {
 public:
  /// A segment as it ran, for timing it again.
  struct Part {
    Prepared call;
    const graph::Network* network;
  };

  Segmented(const Device& device, const graph::Network& network, const OnProgress& on_progress,
            std::uint64_t max_loop_trips);

  /// As `call` of `whole`, the network that this was made from. With `parts`, each segment that runs is added
  /// there. The arguments must outlast the task.
  Task<std::vector<Tensor>> run(const LoadedNetwork& whole, const std::vector<Tensor>& inputs,
                                const Attributes& host_values, const CallOptions& options,
                                std::vector<Part>* parts = nullptr) const;

 private:
  class Run;

  struct Step {
    graph::Segment segment;  ///< less its network and its subgraphs' networks
    std::shared_ptr<const LoadedNetwork> network;
    std::vector<Segmented> bodies;
  };

  std::vector<graph::Id> inputs_;
  std::vector<graph::Id> outputs_;
  std::vector<std::pair<graph::Id, std::shared_ptr<const HostTensor>>> constants_;
  std::vector<Step> steps_;
  std::uint64_t max_loop_trips_;
};

}  // namespace wgops::runtime
