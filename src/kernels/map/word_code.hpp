#pragma once

#include "kernels/key.hpp"
#include "kernels/map/expression.hpp"

namespace wgops::kernels {

/// Whether the expression only selects between leaves, by leaves, so that whole words can be selected.
bool moves_words(const Expression& expression);

/// The fields from which map/function.wgsl evaluates such an expression. What a guard selects is evaluated
/// only for the chunks that reach into its window.
Key word_code(const Expression& expression);

}  // namespace wgops::kernels
