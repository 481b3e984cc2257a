#pragma once

#include "core/resize_spec.hpp"
#include "kernels/planner.hpp"

namespace wgops::kernels {

/// Lowers a Resize of the planner's first input.
void plan_resample(Planner& planner, const ResizeSpec& spec);

}  // namespace wgops::kernels
