#pragma once

#include <wgops/model.hpp>

#include <memory>
#include <vector>

#include "graph/network.hpp"

namespace wgops::runtime {

struct Buffer;
class Segmented;

/// A network that the passes have rewritten, with its weights on a device. Its inputs and outputs are those
/// of the network that was loaded.
struct LoadedNetwork {
  LoadedNetwork(Device on, graph::Network rewritten, OnProgress callback);
  LoadedNetwork(const LoadedNetwork&) = delete;
  LoadedNetwork& operator=(const LoadedNetwork&) = delete;
  /// Takes its plans out of the device's caches.
  ~LoadedNetwork();

  Device device;
  graph::Network network;
  OnProgress on_progress;  ///< hears of the shaders that its runs compile
  std::shared_ptr<const std::vector<std::shared_ptr<Buffer>>> weights;  ///< for each of `network.weights`
  /// If it is set, it is what runs, and `network` has only its inputs and outputs.
  std::shared_ptr<const Segmented> segmented;

  /// The buffer of a plan's temporary. All plans share these, since commands run in order. The caller holds
  /// the device's mutex.
  const std::shared_ptr<Buffer>& temporary(std::size_t index, std::uint64_t bytes) const;

 private:
  mutable std::vector<std::shared_ptr<Buffer>> workspace_;
};

/// Give it the only copy of `network`, and each weight's host memory is freed once the GPU has it.
std::shared_ptr<const LoadedNetwork> load_network(
    const Device& device, graph::Network network, OnProgress on_progress = {},
    std::uint64_t max_loop_trips = ModelOptions().max_loop_trips);

}  // namespace wgops::runtime
