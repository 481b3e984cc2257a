#pragma once

#include <wgops/device.hpp>

namespace wgops {

/// `x + bias + skip`, with `bias` along the last axis, summed in float32 and rounded once.
Tensor bias_add(const Tensor& x, const Tensor& bias, const Tensor& skip);

}  // namespace wgops
