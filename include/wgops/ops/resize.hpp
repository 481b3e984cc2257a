#pragma once

#include <wgops/device.hpp>
#include <wgops/ops/resize_options.hpp>

namespace wgops {

/// ONNX's Resize, over any set of axes.
Tensor resize(const Tensor& x, const ResizeOptions& options);

}  // namespace wgops
