#include <wgops/plan.hpp>

#include "core/shape.hpp"
#include "ops/operator.hpp"

namespace wgops {

struct Plan::State {
  kernels::Plan plan;
};

Plan::Plan(const Request& request, const Limits& limits, const KernelChoice& kernel) {
  kernels::Target target{.limits = limits, .kernel = kernel};
  int buffer = 0;
  for (const TensorSpec& spec : infer_outputs(request))
    target.outputs.push_back({buffer++, 0, round_up(spec.bytes(), 4)});
  for (const TensorSpec& spec : request.inputs)
    target.inputs.push_back({buffer++, 0, round_up(spec.bytes(), 4)});
  state_ = std::make_shared<const State>(State{ops::make_plan(request, target)});
}

const std::vector<TensorSpec>& Plan::outputs() const { return state_->plan.outputs; }
std::uint64_t Plan::scratch_bytes() const { return state_->plan.scratch_bytes; }
std::string Plan::to_json() const { return kernels::to_json(state_->plan); }

}  // namespace wgops
