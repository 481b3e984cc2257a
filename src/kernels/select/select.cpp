#include "kernels/select/select.hpp"

#include <bit>

#include "core/shape.hpp"
#include "kernels/map/function.hpp"
#include "kernels/map/map.hpp"

namespace wgops::kernels {

void plan_last_writer(Planner& planner, const Expression& targets, std::int64_t places, const View& output) {
  planner.choose("scatter", {{"scatter_last", "the last write wins, in whatever order they run"}});
  emit_map(planner, "map_runs", of_leaf(make_leaf(Leaf::Kind::constant, DType::int32, {places}), {places}),
           output);
  DispatchBuilder builder(planner, "select/last_writer.wgsl", output.slot, false);
  const std::int64_t count = volume(targets.space);
  builder.bind_words("output", output, places, "atomic<u32>");
  builder.set({{"targets", declare_function(builder, "place_of", targets, {1})}});
  builder.parameter("counts", {count, places});
  const std::int64_t threads = planner.workgroup_size(256);
  builder.finish(ceil_div(count, threads), threads);
}

void plan_suppression(Planner& planner, const Suppression& problem, const View& output) {
  planner.choose("suppression", {{"suppress_boxes", "each box is tried only against those that were kept"}});
  DispatchBuilder builder(planner, "select/suppress.wgsl", output.slot, false);
  builder.bind_words("output", output, problem.images * problem.classes * problem.most, "i32");
  builder.set({{"corners", declare_function(builder, "corners", problem.corners, {4})},
               {"order", declare_function(builder, "order", problem.order, {1})}});
  builder.library("floats");
  builder.divisor("classes", problem.classes, Dividend::any);
  builder.parameter("boxes", problem.boxes);
  builder.parameter("most", problem.most);
  builder.parameter("overlap", std::bit_cast<std::uint32_t>(problem.overlap));
  builder.finish(problem.images * problem.classes, planner.workgroup_size(256));
}

}  // namespace wgops::kernels
