#include "fusion/gather.hpp"
#include "core/fail.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

Specs infer_gather(const Request& request) {
  const TensorSpec& indices = request.inputs[1];
  if (indices.dtype != DType::int32 && indices.dtype != DType::int64)
    fail("indices is {}, but must be int32 or int64", dtype_name(indices.dtype));
  TensorSpec result = request.inputs[0];
  Shape& shape = result.shape;
  shape.insert(shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(first_input_axis(request))),
               indices.shape.begin(), indices.shape.end());
  return {result};
}

}  // namespace

Operators gather_operators() {
  return {
      {.id = "ai.onnx.Gather",
       .summary = "Takes slices along one axis by index. An index out of range gives zeros.",
       .dtypes = "all",
       .inputs = {{"data", "x", "any rank but 0"},
                  {"indices", "", "int32 or int64; negative ones count from the end"}},
       .outputs = {{"output", "y", "the shape of data, with that of indices in place of the axis"}},
       .attributes = {{"axis", "integer (default 0)"}},
       .infer = infer_gather,
       .lower =
           [](const Call& call) {
             return Values{gather(call.lowering, call.inputs[0], call.inputs[1],
                                  first_input_axis(call.request), call.result())};
           },
       .has_kernel = true},
  };
}

}  // namespace wgops::ops
