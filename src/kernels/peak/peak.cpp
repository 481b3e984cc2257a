#include "kernels/peak/peak.hpp"

#include "kernels/dispatch_builder.hpp"

namespace wgops::kernels {
namespace {

/// Enough independent sums to hide a multiply-add's latency, and enough steps to hide the loop's own work.
constexpr std::int64_t kChains = 16;
constexpr std::int64_t kSteps = 32;
constexpr std::int64_t kRounds = 8;

Plan plan_rounds(std::int64_t workgroups, std::int64_t steps, const Target& target) {
  Planner planner({target.limits, {}, target.outputs}, {}, {{DType::uint8, {16}}});
  const View& output = planner.output(0);
  const std::int64_t threads = planner.workgroup_size(256);
  DispatchBuilder builder(planner, "peak/peak.wgsl", output.slot, false);
  builder.bind("output", output.slot, {output.offset, output.offset + 16}, "u32");
  builder.parameter("rounds", kRounds);
  builder.set({{"chains", kChains}, {"steps", steps}});
  builder.finish(workgroups, threads);
  Plan plan = std::move(planner).finish();
  plan.stages = {{.flops = static_cast<std::uint64_t>(2 * workgroups * threads * kRounds * steps * kChains)}};
  return plan;
}

}  // namespace

Plan plan_multiply_adds(std::int64_t workgroups, const Target& target) {
  return plan_rounds(workgroups, kSteps, target);
}

Plan plan_empty_dispatch(const Target& target) { return plan_rounds(1, 0, target); }

}  // namespace wgops::kernels
