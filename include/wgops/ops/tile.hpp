#pragma once

#include <wgops/device.hpp>

namespace wgops {

/// Repeats `x` along each axis, `repeats[axis]` times. Every bit is kept.
Tensor tile(const Tensor& x, const Ints& repeats);

}  // namespace wgops
