#pragma once

#include "kernels/dispatch_builder.hpp"
#include "kernels/map/expression.hpp"

namespace wgops::kernels {

/// Turns the steps into calls of WGSL functions, and declares the libraries that hold those. Returns the
/// fields from which map/function.wgsl evaluates one lane, or with `by_words` a word of an expression that
/// only moves.
Key declare_steps(DispatchBuilder& builder, const Expression& expression, bool by_words);

}  // namespace wgops::kernels
