#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "fusion/views.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

Specs infer_cast(const Request& request) {
  const std::optional<DType> to = get_dtype(request.attributes, "to");
  if (!to) fail("to is missing");
  return {{*to, request.inputs[0].shape}};
}

/// A 4-bit tensor as int8, from its bytes.
Value unpacked(fusion::Lowering& lowering, const Value& bytes, const TensorSpec& spec) {
  const auto step = [&](std::string_view function, const Value& a, const Value& b) {
    return compute(lowering, function, DType::int32, {a, b});
  };
  const auto number = [](std::uint64_t value) { return fusion::filled({DType::int32}, value); };
  const std::int64_t pairs = bytes.spec.shape[0];
  const Value column = cast(lowering, reshape(bytes, {pairs, 1}), DType::int32);
  Value halves = step("mod", step("div", column, fusion::coordinates({2}, {15}, 1)), number(16));
  if (spec.dtype == DType::int4)
    halves = step("sub", step("mod", step("add", halves, number(8)), number(16)), number(8));
  Value list = reshape(cast(lowering, halves, DType::int8), {2 * pairs});
  if (spec.elements() % 2 == 1) list = slice(lowering, list, 0, {0, 2 * pairs - 1});
  return reshape(list, spec.shape);
}

Values lower_cast(const Call& call) {
  const TensorSpec& given = call.request.inputs[0];
  const Value input =
      is_four_bit(given.dtype) ? unpacked(call.lowering, call.inputs[0], given) : call.inputs[0];
  const DType from = input.spec.dtype;
  const DType to = call.result().dtype;
  if (from == DType::float64 && to == DType::float64) return {input};
  const bool computes =
      (from == DType::float64 && is_integer(to)) || (to == DType::float64 && !is_float(from));
  if (computes && !call.lowering.computes_float64())
    fail<Unsupported>("{} does not cast to {}: WebGPU has no float64 arithmetic", dtype_name(from),
                      dtype_name(to));
  return {cast(call.lowering, input, to)};
}

}  // namespace

Operators cast_operators() {
  constexpr std::string_view kDTypes =
      "all; float64 only to and from other floats, and to bool; also from int4 and uint4";
  const Operand input{.name = "input", .alias = "x", .summary = "any rank", .four_bit = true};
  const Operand output{"output", "y", "the shape of input"};
  const AttributeInfo saturate{"saturate", "ignored: it is for 8-bit floats"};
  const AttributeInfo round_mode{"round_mode", "ignored, likewise"};
  return {
      {.id = "ai.onnx.Cast",
       .summary = "Converts. Floats round to nearest even. To integers they drop the fraction and saturate, "
                  "with NaN as 0. Integers wrap.",
       .dtypes = kDTypes,
       .inputs = {input},
       .outputs = {output},
       .attributes = {{"to", "a dtype's name, or ONNX's number for it"}, saturate, round_mode},
       .infer = infer_cast,
       .lower = lower_cast},
      {.id = "ai.onnx.CastLike",
       .summary = "Cast, to the dtype of another tensor.",
       .dtypes = kDTypes,
       .inputs = {input, {.name = "target_type", .summary = "only its dtype counts", .spec_only = true}},
       .outputs = {output},
       .attributes = {saturate, round_mode},
       .infer =
           [](const Request& request) { return Specs{{request.inputs[1].dtype, request.inputs[0].shape}}; },
       .lower = lower_cast},
  };
}

}  // namespace wgops::ops
