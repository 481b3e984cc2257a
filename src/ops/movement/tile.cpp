#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "fusion/views.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

Specs infer_tile(const Request& request) {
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

Values lower_tile(const Call& call) {
  return {tile(call.lowering, call.inputs[0], required_ints(call.request, "repeats"))};
}

}  // namespace

Operators tile_operators() {
  return {{
      .id = "ai.onnx.Tile",
      .summary = "Repeats a tensor along each axis, keeping every bit.",
      .dtypes = "all",
      .inputs = {{"input", "", "any rank"}},
      .outputs = {{"output", "", "each extent of input times its repeat"}},
      .attributes = {{"repeats", "integers: one count for each axis, 0 included", true}},
      .infer = infer_tile,
      .lower = lower_tile,
  }};
}

}  // namespace wgops::ops
