#include <algorithm>

#include "core/fail.hpp"
#include "kernels/map/map.hpp"
#include "ops/operator.hpp"

namespace wgops::ops {
namespace {

std::vector<TensorSpec> infer(const Request& request) {
  const TensorSpec& condition = request.inputs[0];
  const TensorSpec& x = request.inputs[1];
  const TensorSpec& y = request.inputs[2];
  if (condition.dtype != DType::boolean)
    fail("condition is {}, but must be bool", dtype_name(condition.dtype));
  if (x.dtype != y.dtype) fail("x is {}, but y is {}", dtype_name(x.dtype), dtype_name(y.dtype));

  Shape shape(std::max({condition.shape.size(), x.shape.size(), y.shape.size()}), 1);
  for (const TensorSpec& input : request.inputs) {
    auto extent = shape.end() - std::ssize(input.shape);
    for (const std::int64_t own : input.shape) {
      if (*extent == 1) *extent = own;
      if (own != 1 && own != *extent) {
        fail("the shapes of condition {}, x {} and y {} do not broadcast", condition.shape, x.shape, y.shape);
      }
      ++extent;
    }
  }
  return {{x.dtype, shape}};
}

void lower(const Request& /*request*/, kernels::Planner& planner) {
  const auto input = [&](std::size_t index) { return load(planner.broadcast_input(index)); };
  plan_map(planner, select(input(0), input(1), input(2)), planner.output_shape());
}

}  // namespace

extern const Operator kWhere{
    .id = "ai.onnx.Where",
    .summary = "Takes x where the condition holds and y elsewhere, keeping every bit.",
    .dtypes = "all",
    .inputs = {{"condition", "", "bool; any byte but 0 is true"},
               {"x", "X", "any dtype"},
               {"y", "Y", "the dtype of x"}},
    .outputs = {{"output", "", "the three shapes broadcast together"}},
    .variants = {"map_runs", "map_gather"},
    .infer = infer,
    .lower = lower,
    .in_place = true,
};

}  // namespace wgops::ops
