#include <wgops/plan.hpp>

#include "ops/placement.hpp"

namespace wgops {

struct Plan::State {
  kernels::Plan plan;
};

Plan::Plan(const Request& request, const Limits& limits, const KernelChoice& kernel) {
  const kernels::Target target =
      ops::with_own_buffers({.limits = limits, .kernel = kernel}, request.inputs, infer_outputs(request), 4);
  state_ = std::make_shared<const State>(State{ops::make_plan(request, target)});
}

const std::vector<TensorSpec>& Plan::outputs() const { return state_->plan.outputs; }
std::uint64_t Plan::scratch_bytes() const { return state_->plan.scratch_bytes; }
std::string Plan::to_json() const { return kernels::to_json(state_->plan); }

}  // namespace wgops
