#pragma once

#include "core/resize_spec.hpp"
#include "kernels/map/expression.hpp"
#include "kernels/planner.hpp"

namespace wgops::kernels {

/// Lowers a Resize. One to float32 may read 8- and 16-bit numbers. `after`, if given, is a map to fuse into
/// its stores: its `given` leaf is the resized element, and its loads fit their bindings. Neither its
/// elements nor the input's then have 8 bytes.
void plan_resample(Planner& planner, const ResizeSpec& spec, const View& input, const View& output,
                   const Expression* after);

}  // namespace wgops::kernels
