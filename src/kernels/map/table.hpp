#pragma once

#include "kernels/flat_output.hpp"
#include "kernels/map/expression.hpp"

namespace wgops::kernels {

/// Whether the expression follows one load of bytes alone, and costs more than a look in a table would.
bool pays_to_tabulate(const Expression& expression);
/// The piece is aligned.
void emit_tabulated(Planner& planner, const Expression& expression, const View& output,
                    const FlatPiece& piece);

}  // namespace wgops::kernels
