#include <algorithm>

#include "core/shape.hpp"
#include "kernels/dispatch_builder.hpp"

namespace wgops::kernels {
namespace {

Plan plan_copy(std::int64_t bytes, const Target& target, std::int64_t threads, std::int64_t chunks_each) {
  const std::vector<TensorSpec> specs{{DType::uint8, {bytes}}};
  Planner planner(target, specs, specs);
  const std::int64_t size = planner.workgroup_size(threads);
  const auto range = [](const View& view, const Box& box) {
    return ByteRange{view.offset + 16 * box.start[0], view.offset + 16 * (box.start[0] + box.shape[0])};
  };
  const auto fits = [&](const Box& box) {
    return planner.fits(planner.input(0).slot, range(planner.input(0), box)) &&
           planner.fits(planner.output(0).slot, range(planner.output(0), box));
  };
  for_each_flat_box({bytes / 16}, fits, [&](const Box& box) {
    DispatchBuilder builder(planner, "copy/copy.wgsl", planner.output(0).slot, false);
    for (const auto& [name, view] :
         {std::pair{"input", planner.input(0)}, std::pair{"output", planner.output(0)}}) {
      const ByteRange bound = range(view, box);
      const std::int64_t origin = builder.bind(name, view.slot, bound, "vec4u");
      builder.parameter(std::string(name) + "_chunk", (bound.begin - origin) / 16);
    }
    builder.parameter("chunks", box.shape[0]);
    builder.set({{"chunks_each", chunks_each}});
    builder.finish(ceil_div(box.shape[0], size * chunks_each), size);
  });
  return std::move(planner).finish();
}

}  // namespace

std::vector<Plan> plan_copies(std::uint64_t bytes, const Target& target) {
  Target plain{target.limits, target.inputs, target.outputs};
  if (plain.inputs.empty()) plain.inputs = {{0, 0, bytes}};
  if (plain.outputs.empty()) plain.outputs = {{1, 0, bytes}};
  const auto length = static_cast<std::int64_t>(bytes);
  return {plan_copy(length, plain, 256, 1), plan_copy(length, plain, 512, 1),
          plan_copy(length, plain, 256, 2), plan_copy(length, plain, 128, 4)};
}

}  // namespace wgops::kernels
