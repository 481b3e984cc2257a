#pragma once

#include "kernels/permute/crossing.hpp"

namespace wgops::kernels {

/// Chooses a variant, and writes an expression that has this crossing to `output`, densely.
void plan_permute(Planner& planner, const Expression& expression, const Crossing& crossing, View output);

}  // namespace wgops::kernels
