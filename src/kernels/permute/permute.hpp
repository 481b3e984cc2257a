#pragma once

#include "kernels/planner.hpp"

namespace wgops::kernels {

/// Lowers an operator that copies `input`, a view over the output's shape with its axes in another order.
void plan_permute(Planner& planner, const View& input);

}  // namespace wgops::kernels
