#pragma once

#include <wgops/device.hpp>

namespace wgops {

/// `x` where the bool `condition` holds and `y` elsewhere, all three broadcast. Every bit is kept.
Tensor where(const Tensor& condition, const Tensor& x, const Tensor& y);

}  // namespace wgops
