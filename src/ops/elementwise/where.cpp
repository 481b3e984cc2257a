#include "core/fail.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

Specs infer_where(const Request& request) {
  const TensorSpec& condition = request.inputs[0];
  const TensorSpec& x = request.inputs[1];
  const TensorSpec& y = request.inputs[2];
  if (condition.dtype != DType::boolean)
    fail("condition is {}, but must be bool", dtype_name(condition.dtype));
  if (x.dtype != y.dtype) fail("x is {}, but y is {}", dtype_name(x.dtype), dtype_name(y.dtype));
  return {{x.dtype, broadcast_inputs(request)}};
}

Values lower_where(const Call& call) { return {apply(call.lowering, "select", call.result(), call.inputs)}; }

}  // namespace

Operators where_operators() {
  return {{
      .id = "ai.onnx.Where",
      .summary = "Takes x where the condition holds and y elsewhere, keeping every bit.",
      .dtypes = "all",
      .inputs = {{"condition", "", "bool; any byte but 0 is true"},
                 {"x", "X", "any dtype"},
                 {"y", "Y", "the dtype of x"}},
      .outputs = {{"output", "", "the three shapes broadcast together"}},
      .infer = infer_where,
      .lower = lower_where,
      .in_place = true,
  }};
}

}  // namespace wgops::ops
