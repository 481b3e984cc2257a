#include <algorithm>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/common.hpp"
#include "ops/host_operand.hpp"

namespace wgops::ops {
namespace {

/// The diagonal, held to where it still matters, and whether what lies above it is kept.
std::pair<std::int64_t, bool> triangle_of(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  if (shape.size() < 2) fail("input is {}, but must have two axes or more", to_string(request.inputs[0]));
  const auto k = static_cast<std::int64_t>(get_element(request.attributes, "k", DType::int64).value_or(0));
  return {std::clamp(k, -shape[shape.size() - 2], shape.back()),
          !request.attributes.contains("upper") || get_flag(request.attributes, "upper")};
}

Values lower_trilu(const Call& call) {
  const auto [k, upper] = triangle_of(call.request);
  const TensorSpec& spec = call.result();
  const Shape matrix(spec.shape.end() - 2, spec.shape.end());
  const Value above = fusion::coordinates(matrix, {-1, 1}, -k);
  const Value kept = apply(call.lowering, upper ? "greater_equal" : "less_equal", {DType::boolean, matrix},
                           {above, fusion::filled({above.spec.dtype}, 0)});
  return {apply(call.lowering, "select", spec, {kept, call.inputs[0], fusion::filled({spec.dtype}, 0)})};
}

}  // namespace

Operators trilu_operators() {
  return {
      {.id = "ai.onnx.Trilu",
       .summary = "Keeps a triangle of each matrix, and zeroes the rest.",
       .dtypes = "all",
       .inputs = {{"input", "x", "matrices in the last two axes"}},
       .outputs = {{"output", "y", "the shape of input"}},
       .attributes = {{"k", "integer: the diagonal at the triangle's edge, counted upward (default 0)", true},
                      {"upper", "1 (default) keeps what is above it, and 0 what is below"}},
       .infer =
           [](const Request& request) {
             triangle_of(request);
             return request.inputs;
           },
       .lower = lower_trilu},
  };
}

}  // namespace wgops::ops
