#include "runtime/loaded_network.hpp"

#include "runtime/context.hpp"

namespace wgops::runtime {

LoadedNetwork::LoadedNetwork(Device on, graph::Network rewritten, OnProgress callback)
    : device(std::move(on)), network(std::move(rewritten)), on_progress(std::move(callback)) {
  network.renew_serial();
}

LoadedNetwork::~LoadedNetwork() {
  network.constants.clear();
  Access::context(device)->forget_network(network.serial);
}

std::shared_ptr<const LoadedNetwork> load_network(const Device& device, graph::Network network,
                                                  OnProgress on_progress) {
  return std::make_shared<const LoadedNetwork>(device, std::move(network), std::move(on_progress));
}

}  // namespace wgops::runtime
