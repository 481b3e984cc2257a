#include "kernels/roi/roi_align.hpp"

#include "core/shape.hpp"
#include "kernels/map/function.hpp"

namespace wgops::kernels {

void plan_roi_align(Planner& planner, const RoiAlign& problem, const View& output) {
  planner.choose("regions", {{"roi_bins", "each bin's samples lie close together"}});
  DispatchBuilder builder(planner, "roi/roi_align.wgsl", output.slot, planner.bakes());
  const Shape& result = problem.result;
  builder.bind_words("output", output, volume(result), "f32");
  builder.library("floats");
  builder.set({{"functions", std::vector{declare_function(builder, "image", problem.image, {1}),
                                         declare_function(builder, "regions", problem.regions, {4}),
                                         declare_function(builder, "owners", problem.owners, {1})}},
               {"maximum", problem.maximum}});
  builder.index_map("bin_of", {0, 0, 0, 0},
                    {{result[3], {1, 0, 0, 0}},
                     {result[2], {0, 1, 0, 0}},
                     {result[1], {0, 0, 1, 0}},
                     {result[0], {0, 0, 0, 1}}},
                    Dividend::any);
  builder.parameter("shape", problem.image_shape);
  builder.parameter("bins", {result[3], result[2]});
  builder.parameter("samples", problem.samples);
  builder.parameter("count", volume(result));
  const std::int64_t threads = planner.workgroup_size(128);
  builder.finish(ceil_div(volume(result), threads), threads);
}

}  // namespace wgops::kernels
