#pragma once

#include "core/resize_spec.hpp"
#include "fusion/lowering.hpp"

namespace wgops::ops {

/// Lowers a Resize of a value that is not empty.
fusion::Value resample(fusion::Lowering& lowering, const fusion::Value& value, const ResizeSpec& spec,
                       const TensorSpec& result);

}  // namespace wgops::ops
