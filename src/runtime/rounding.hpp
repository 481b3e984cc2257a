#pragma once

#include <wgops/device.hpp>

namespace wgops::runtime {

/// Tries how the device rounds to float16, for `kernels::Features`. It waits for the GPU.
bool packs_to_nearest(const Device& device);

}  // namespace wgops::runtime
