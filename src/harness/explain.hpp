#pragma once

#include <span>
#include <vector>

#include "cases/case.hpp"
#include "harness/console.hpp"
#include "harness/outcome.hpp"
#include "kernels/plan.hpp"

namespace wgops::harness {

struct Explanation {
  Outcome outcome;
  kernels::Plan plan = {};  ///< counts only if `outcome` passed
};

/// Plans a case with no device. `target.kernel` overrides the case's own choices. Each operand has a buffer
/// of its own: one of ours if `padded`, and otherwise one that ends with its last word.
Explanation explain_case(const cases::Case& test, kernels::Target target, bool padded);

/// The variant, why it was chosen, each dispatch, and with `wgsl` each shader.
void print_explanation(const cases::Case& test, const Explanation& explanation, bool wgsl, Console& console);

}  // namespace wgops::harness
