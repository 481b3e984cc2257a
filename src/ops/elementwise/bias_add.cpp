#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

Specs infer_bias_add(const Request& request) {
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

Values lower_bias_add(const Call& call) {
  const fusion::Value bias =
      reshape(call.inputs[1], call.result().shape.empty() ? Shape{} : call.inputs[1].spec.shape);
  const fusion::Value biased =
      apply(call.lowering, "add", {DType::float32, call.result().shape}, {call.inputs[0], bias});
  return {apply(call.lowering, "add", call.result(), {biased, call.inputs[2]})};
}

}  // namespace

Operators bias_add_operators() {
  return {{
      .id = "com.microsoft.BiasAdd",
      .summary = "(X + bias) + skip, summed in float32 and rounded once.",
      .dtypes = "float32, float16, bfloat16",
      .inputs = {{"X", "", "(N, S, C), or any other rank with the channels last"},
                 {"bias", "", "(C)"},
                 {"skip", "", "the shape of X"}},
      .outputs = {{"Y", "", "the shape of X"}},
      .infer = infer_bias_add,
      .lower = lower_bias_add,
      .in_place = true,
  }};
}

}  // namespace wgops::ops
