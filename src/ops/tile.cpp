#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "kernels/map/map.hpp"
#include "ops/operator.hpp"

namespace wgops::ops {
namespace {

std::vector<TensorSpec> infer(const Request& request) {
  TensorSpec output = request.inputs[0];
  const std::optional<Ints> repeats = get_ints(request.attributes, "repeats");
  if (!repeats) fail("repeats is missing");
  if (repeats->size() != output.shape.size()) {
    fail("repeats {} must have {} values, the rank of input", *repeats, output.shape.size());
  }
  for (std::size_t axis = 0; axis < repeats->size(); ++axis) {
    const std::int64_t count = (*repeats)[axis];
    if (count < 0) fail("repeats {} holds the negative count {}", *repeats, count);
    if (__builtin_mul_overflow(output.shape[axis], count, &output.shape[axis])) {
      fail("repeats {} overflows the length of axis {}", *repeats, axis);
    }
  }
  with_context(fmt::format("repeats {}", *repeats), [&] { return output.bytes(); });
  return {output};
}

void lower(const Request& request, kernels::Planner& planner) {
  // Each axis becomes two: its repeats, along which the input stands still, and the input's own extent.
  const Shape& extents = request.inputs[0].shape;
  Shape shape;
  kernels::View view = planner.input(0);
  view.strides.clear();
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    shape.insert(shape.end(), {planner.output_shape()[axis] / extents[axis], extents[axis]});
    view.strides.insert(view.strides.end(), {0, planner.input(0).strides[axis]});
  }
  plan_map(planner, load(view), shape);
}

}  // namespace

extern const Operator kTile{
    .id = "ai.onnx.Tile",
    .summary = "Repeats a tensor along each axis, keeping every bit.",
    .dtypes = "all",
    .inputs = {{"input", "", "any rank"}},
    .outputs = {{"output", "", "each extent of input times its repeat"}},
    .attributes = {{"repeats", "integers: one count for each axis, 0 included", true}},
    .variants = {"map_runs", "map_gather"},
    .infer = infer,
    .lower = lower,
};

}  // namespace wgops::ops
