#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/map.hpp"
#include "ops/operator.hpp"

namespace wgops::ops {
namespace {

std::vector<TensorSpec> infer(const Request& request) {
  const TensorSpec& x = request.inputs[0];
  if (!is_float(x.dtype) || x.dtype == DType::float64) {
    fail<Unsupported>("X is {}, but must be float32, float16 or bfloat16", dtype_name(x.dtype));
  }
  // A scalar has one channel, and its bias may be a scalar too.
  const TensorSpec bias{x.dtype, {x.shape.empty() ? 1 : x.shape.back()}};
  if (request.inputs[1] != bias && !(x.shape.empty() && request.inputs[1] == x)) {
    fail("bias is {}, but X is {}, so it must be {}", to_string(request.inputs[1]), to_string(x),
         to_string(bias));
  }
  if (request.inputs[2] != x)
    fail("skip is {}, but must be {} as X is", to_string(request.inputs[2]), to_string(x));
  return {x};
}

void lower(const Request& /*request*/, kernels::Planner& planner) {
  const auto input = [&](std::size_t index) { return load(planner.broadcast_input(index)); };
  plan_map(planner, add(add(input(0), input(1)), input(2)), planner.output_shape());
}

}  // namespace

extern const Operator kBiasAdd{
    .id = "com.microsoft.BiasAdd",
    .summary = "(X + bias) + skip, summed in float32 and rounded once.",
    .dtypes = "float32, float16, bfloat16",
    .inputs = {{"X", "", "(N, S, C), or any other rank with the channels last"},
               {"bias", "", "(C)"},
               {"skip", "", "the shape of X"}},
    .outputs = {{"Y", "", "the shape of X"}},
    .variants = {"map_runs", "map_gather"},
    .infer = infer,
    .lower = lower,
    .in_place = true,
};

}  // namespace wgops::ops
