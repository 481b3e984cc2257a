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
  kernels::Plan plan = {};                             ///< counts only if `outcome` passed
  std::shared_ptr<const graph::Network> network = {};  ///< that the plan is for: the case's, after the passes
};

/// Plans a case with no device. `target.kernel` overrides the case's own choices. Each operand has a buffer
/// of its own. A plan that is `exported` is for another engine: its buffers end with their last word, and its
/// weights are not packed.
Explanation explain_case(const cases::Case& test, kernels::Target target, bool exported);

/// The variant, why it was chosen, each dispatch, and with `wgsl` each shader.
void print_explanation(cases::Case test, const Explanation& explanation, bool wgsl, Console& console);

}  // namespace wgops::harness
