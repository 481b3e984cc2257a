#include <algorithm>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "fusion/joins.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

bool has_elements(const TensorSpec& spec) { return spec.elements() > 0; }

std::size_t concat_axis(const Request& request, const Shape& shape) {
  return resolve_axis("axis", get_int(request.attributes, "axis").value(), shape.size());
}

/// Exporters write an empty input in any shape, so it counts only if all are empty.
Specs infer_concat(const Request& request) {
  if (!request.attributes.contains("axis")) fail("axis is missing");
  check_same_dtype(request);
  const auto filled = std::ranges::find_if(request.inputs, has_elements);
  const std::size_t first = filled == request.inputs.end() ? 0 : filled - request.inputs.begin();
  TensorSpec result = request.inputs[first];
  const std::size_t axis = concat_axis(request, result.shape);
  for (std::size_t i = first + 1; i < request.inputs.size(); ++i) {
    if (has_elements(request.inputs[first]) && !has_elements(request.inputs[i])) continue;
    Shape shape = request.inputs[i].shape;
    if (shape.size() == result.shape.size()) result.shape[axis] = shape[axis] += result.shape[axis];
    if (shape != result.shape)
      fail("inputs_{} {} and inputs_{} {} may differ only on axis {}", first, request.inputs[first].shape, i,
           request.inputs[i].shape, axis);
  }
  return {result};
}

Values lower_concat(const Call& call) {
  Values parts = call.inputs;
  std::erase_if(parts, [](const Value& part) { return !has_elements(part.spec); });
  return {concat(call.lowering, std::move(parts), concat_axis(call.request, call.result().shape))};
}

}  // namespace

Operators concat_operators() {
  return {
      {.id = "ai.onnx.Concat",
       .summary = "Joins tensors along one axis.",
       .dtypes = "all",
       .inputs = {{"inputs", "",
                   "of one dtype, and of one shape but for that axis; an empty one may have any shape",
                   true}},
       .outputs = {{"concat_result", "y", "the rank of the inputs"}},
       .attributes = {{"axis", "integer"}},
       .infer = infer_concat,
       .lower = lower_concat},
  };
}

}  // namespace wgops::ops
