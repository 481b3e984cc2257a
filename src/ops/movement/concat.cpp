#include "core/fail.hpp"
#include "fusion/joins.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

Specs infer_concat(const Request& request) {
  if (!request.attributes.contains("axis")) fail("axis is missing");
  check_same_dtype(request);
  const std::size_t axis = first_input_axis(request);
  TensorSpec result = request.inputs[0];
  for (std::size_t i = 1; i < request.inputs.size(); ++i) {
    Shape shape = request.inputs[i].shape;
    if (shape.size() == result.shape.size()) result.shape[axis] = shape[axis] += result.shape[axis];
    if (shape != result.shape)
      fail("inputs_0 {} and inputs_{} {} may differ only on axis {}", request.inputs[0].shape, i,
           request.inputs[i].shape, axis);
  }
  return {result};
}

}  // namespace

Operators concat_operators() {
  return {
      {.id = "ai.onnx.Concat",
       .summary = "Joins tensors along one axis.",
       .dtypes = "all",
       .inputs = {{"inputs", "", "of one dtype, and of one shape but for that axis", true}},
       .outputs = {{"concat_result", "y", "the rank of the inputs"}},
       .attributes = {{"axis", "integer"}},
       .infer = infer_concat,
       .lower =
           [](const Call& call) {
             return Values{concat(call.lowering, call.inputs, first_input_axis(call.request))};
           }},
  };
}

}  // namespace wgops::ops
