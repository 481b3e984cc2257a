#pragma once

#include "kernels/dispatch_builder.hpp"
#include "kernels/map/expression.hpp"

namespace wgops::kernels {

/// Turns the steps into calls of WGSL functions, and declares the libraries that hold those. Returns the
/// fields from which map/function.wgsl evaluates one lane.
Key declare_lane_code(DispatchBuilder& builder, const Expression& expression);

}  // namespace wgops::kernels
