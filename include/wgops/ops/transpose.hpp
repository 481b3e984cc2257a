#pragma once

#include <wgops/device.hpp>

namespace wgops {

/// Axis `i` of the result is axis `perm[i]` of `x`. Every bit is kept.
Tensor transpose(const Tensor& x, const Ints& perm);
/// Reverses the axes.
Tensor transpose(const Tensor& x);

}  // namespace wgops
