#pragma once

#include "kernels/map/expression.hpp"
#include "kernels/planner.hpp"

namespace wgops::kernels {

/// What DynamicQuantizeLinear makes of a tensor, in a new temporary.
struct DynamicSteps {
  View scale;       ///< one float32
  View zero_point;  ///< another
  View steps;       ///< a list of float16: the levels less their zero point
};

/// The input is float32, and would fit a binding as such.
DynamicSteps plan_dynamic_steps(Planner& planner, const Expression& input);

}  // namespace wgops::kernels
