// The same bytes as another dtype.
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

Specs infer_bit_cast(const Request& request) {
  const std::optional<DType> to = get_dtype(request.attributes, "to");
  const TensorSpec& input = request.inputs[0];
  if (!to) fail("to is missing");
  if (is_four_bit(*to) || dtype_size(*to) != dtype_size(input.dtype))
    fail("to is {}, but must be as wide as {}", dtype_name(*to), dtype_name(input.dtype));
  return {{*to, input.shape}};
}

/// Only a leaf has bits of its own, since steps keep floats as float32.
Values lower_bit_cast(const Call& call) {
  Value value = call.inputs[0];
  const kernels::Leaf* leaf = value.expression.only_leaf();
  if (leaf == nullptr || leaf->kind == kernels::Leaf::Kind::coordinate ||
      leaf->kind == kernels::Leaf::Kind::guard || call.lowering.awaits_producer(value))
    value = call.lowering.keep(value);
  value.spec.dtype = value.expression.leaves[0].dtype = value.expression.steps[0].dtype = call.result().dtype;
  return {value};
}

Values lower_repacking(const Call& call) {
  return {reshape(call.inputs[0], stored_spec(call.result()).shape)};
}

}  // namespace

Operators bit_operators() {
  return {{.id = "ai.onnx.BitCast",
           .summary = "The same bits as another dtype of the same width.",
           .dtypes = "all",
           .inputs = {{"input", "x", "any rank"}},
           .outputs = {{"output", "y", "the shape of input"}},
           .attributes = {{"to", "a dtype's name, or ONNX's number for it"}},
           .infer = infer_bit_cast,
           .lower = lower_bit_cast},
          // The bytes of a 4-bit tensor whose last extent is even.
          {.id = "wgops.Bytes",
           .inputs = {{.name = "input", .four_bit = true}},
           .outputs = {{"output"}},
           .infer =
               [](const Request& request) {
                 Shape shape = request.inputs[0].shape;
                 shape.back() /= 2;
                 return Specs{{DType::uint8, shape}};
               },
           .lower = lower_repacking},
          // A list of bytes as a 4-bit tensor.
          {.id = "wgops.Nibbles",
           .inputs = {{"input"}},
           .outputs = {{.name = "output", .four_bit = true}},
           .attributes = {{"to"}, {"shape"}},
           .infer =
               [](const Request& request) {
                 return Specs{{get_dtype(request.attributes, "to").value(), required_ints(request, "shape")}};
               },
           .lower = lower_repacking}};
}

}  // namespace wgops::ops
