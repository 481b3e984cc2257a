#include "kernels/quantized/dynamic.hpp"

#include <algorithm>

#include "core/shape.hpp"
#include "kernels/map/function.hpp"

namespace wgops::kernels {

DynamicSteps plan_dynamic_steps(Planner& planner, const Expression& input) {
  constexpr std::int64_t kLoadsAtOnce = 4;
  planner.choose("dynamic quantization", {{"quantize_dynamic", "every workgroup merges the range itself"}});
  const std::int64_t threads = planner.workgroup_size(256);
  const std::int64_t count = volume(input.space);
  const std::int64_t workgroups = ceil_div(count, 4 * threads);
  const std::int64_t part_count = std::min(ceil_div(workgroups, kLoadsAtOnce), threads);
  const View parts = planner.temporary({DType::uint32, {2 * part_count}});
  const std::int64_t bytes = 16 + 2 * round_up(count, 4);
  const View output = planner.temporary({DType::uint8, {bytes}});
  for (const bool measures : {true, false}) {
    DispatchBuilder builder(planner, "quantized/dynamic.wgsl", measures ? parts.slot : output.slot,
                            planner.bakes());
    builder.library("floats");
    builder.bind("parts", parts.slot, {0, 8 * part_count}, "u32");
    if (!measures) builder.bind("output", output.slot, {0, bytes}, "vec2u");
    builder.parameter("parts", part_count);
    builder.parameter("count", count);
    builder.set({{"measures", measures}, {"input", declare_function(builder, "input", input, {4})}});
    builder.finish(measures ? part_count : workgroups, threads);
  }
  return {{output.slot, DType::float32, 0, {}},
          {output.slot, DType::float32, 4, {}},
          {output.slot, DType::float16, 16, {2}}};
}

}  // namespace wgops::kernels
