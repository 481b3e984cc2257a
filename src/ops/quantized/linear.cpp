// Linear quantization, and the products and convolutions of its results.
#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "kernels/quantized/dynamic.hpp"
#include "ops/own_kernel.hpp"
#include "ops/quantized/blocks.hpp"
#include "ops/window/geometry.hpp"

namespace wgops::ops {
namespace {

const std::initializer_list<DType> kByteDTypes{DType::int8, DType::uint8};

/// A scale or a zero point as it broadcasts to `x`: for the tensor, for each slice of an axis, or for each
/// block.
Term spread_over(Term x, Term parameter, std::size_t input) {
  const Decomposition& terms = *x.owner;
  const std::int64_t block = terms.at_least("block_size", 0, 0);
  if (parameter.elements() == 1 && block == 0) return parameter.reshape({});
  const auto axis = static_cast<std::int64_t>(first_input_axis(terms.request, 1));
  Shape shape = block > 0 ? x.shape() : Shape{x.extent(axis)};
  if (block > 0) shape[axis] = ceil_div(shape[axis], block);
  check_shape(terms.request, input, shape);
  return block > 0 ? repeat_blocks(parameter, axis, block, x.extent(axis)) : parameter.along(axis, x.rank());
}

/// The levels nearest to `x`, which is in steps from the zero point. Ties go to even.
Term to_levels(Term x, Term zero_point, DType dtype) {
  const Term levels = plus_optional(node("Round", {x}).floats(), zero_point);
  if (!is_four_bit(dtype)) return levels.to(dtype);
  const double least = dtype == DType::int4 ? -8 : 0;
  const Term fields = clip(levels, least, least + 15).to(DType::int32).flat() & 15;
  const Term pairs = fields.pad(0, 0, x.elements() % 2).reshape({ceil_div(x.elements(), 2), 2});
  return node("wgops.Nibbles", {(pairs.at(1, 0) + pairs.at(1, 1) * 16).to(DType::uint8)},
              {{"to", std::string(dtype_name(dtype))}, {"shape", x.shape()}});
}

/// An attribute that names a dtype, where ONNX's 0 leaves it open.
std::optional<DType> optional_dtype(const Decomposition& terms, std::string_view name) {
  const auto found = terms.request.attributes.find(name);
  if (found == terms.request.attributes.end() || found->second == Attribute(0)) return {};
  return get_dtype(terms.request.attributes, name);
}

Terms quantize_linear(Decomposition& terms) {
  const Term x = terms.input(0);
  const Term scale = terms.float_input(1);
  Term zero_point = terms.input(2);
  const DType dtype =
      zero_point.given() ? zero_point.dtype() : optional_dtype(terms, "output_dtype").value_or(DType::uint8);
  if (!is_four_bit(dtype) && (!is_integer(dtype) || dtype_size(dtype) > 2))
    fail<Unsupported>("y would be {}, but must be an integer of 4, 8 or 16 bits", dtype_name(dtype));
  if (zero_point.given()) zero_point = spread_over(x, zero_point.floats(), 2);
  const DType precision = optional_dtype(terms, "precision").value_or(scale.dtype());
  return {to_levels(x.to(precision) / spread_over(x, scale.to(precision), 1), zero_point, dtype)};
}

Terms dequantize_linear(Decomposition& terms) {
  const Term x = terms.input(0);
  const Term scale = terms.float_input(1);
  terms.check_dtype(
      0, {DType::int4, DType::uint4, DType::int8, DType::uint8, DType::int16, DType::uint16, DType::int32});
  terms.check_dtype(2, {x.dtype()});
  Term levels = x.floats();
  if (terms.input(2).given()) levels = levels - spread_over(levels, terms.input(2).floats(), 2);
  return {(levels * spread_over(levels, scale.floats(), 1))
              .to(optional_dtype(terms, "output_dtype").value_or(scale.dtype()))};
}

Terms dynamic_quantize_linear(Decomposition& terms) {
  const Term x = terms.float_input(0).floats();
  // One reduction finds the greatest of x and of -x.
  const Term signs = (1 - terms.iota(2) * 2).floats().along(0, 2);
  const Term reach = node("Relu", {(x.flat() * signs).reduce("ReduceMax", {1})}).stored();
  const Term span = reach.at(0, 0) + reach.at(0, 1);
  const Term scale = where(span > 0, span / 255, 1);
  const Term zero_point = node("Round", {reach.at(0, 1) / scale}).to(DType::uint8);
  return {to_levels(x / scale, zero_point, DType::uint8), scale, zero_point};
}

Terms dynamic_steps(Decomposition& terms) {
  const Terms all = dynamic_quantize_linear(terms);
  return {all[0].to(DType::float16) - all[2].to(DType::float16), all[1]};
}

template <bool kLevels>
Values lower_dynamic(const Call& call) {
  fusion::Lowering& lowering = call.lowering;
  const Value& x = call.inputs[0];
  if (x.spec.elements() == 0 || !fits_binding(*lowering.planner(), 4 * x.spec.elements() + 16))
    return lower_terms(call, kLevels ? dynamic_quantize_linear : dynamic_steps);
  const kernels::Expression input =
      bound_whole(lowering, as_dtype(lowering, lowering.materialize(x), DType::float32), "x");
  const auto [scale, zero_point, list] = plan_dynamic_steps(*lowering.planner(), input);
  lowering.describe_stage(0, 2 * input.footprint() + static_cast<std::int64_t>(call.result().bytes()));
  const Value steps = reshape(fusion::loaded(list, {kernels::volume(x.spec.shape)}), x.spec.shape);
  if (!kLevels) return {steps, fusion::loaded(scale, {})};
  const Value zero = fusion::loaded(zero_point, {});
  const Value levels = compute(lowering, "add", DType::float32, {steps, zero});
  return {cast(lowering, levels, DType::uint8), fusion::loaded(scale, {}),
          cast(lowering, zero, DType::uint8)};
}

Terms scaled_matmul(Decomposition& terms) {
  terms.check_dtype(1, {DType::int8, DType::uint8, DType::float16});
  return {node("wgops.WholeMatMul", {terms.input(0), terms.input(1)}).floats() *
          (terms.input(2) * terms.input(3))};
}

/// An 8-bit input less its zero point, which has one element or one for each slice of `axis`. A float16 holds
/// the difference exactly.
Term centered(Decomposition& terms, std::size_t input, std::size_t zero_input, std::int64_t axis) {
  terms.check_dtype(input, kByteDTypes);
  const Term x = terms.input(input);
  terms.check_dtype(zero_input, {x.dtype()});
  Term zero = terms.input(zero_input);
  if (!zero.given()) return x;
  if (zero.elements() == 1) zero = zero.reshape({});
  if (zero.rank() == 1 && x.rank() > 1) {
    check_shape(terms.request, zero_input, {x.extent(axis)});
    zero = zero.along(axis, x.rank());
  } else if (zero.rank() > 0) {
    check_broadcasts(terms.request, zero_input, x.shape());
  }
  return x.to(DType::float16) - zero.to(DType::float16);
}

Terms matmul_integer(Decomposition& terms) {
  return {node("wgops.WholeMatMul", {centered(terms, 0, 2, -2), centered(terms, 1, 3, -1)})};
}

Attributes convolution_attributes(const Decomposition& terms) {
  return terms.forwarded({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
}

Terms conv_integer(Decomposition& terms) {
  return {node("wgops.WholeConv", {centered(terms, 0, 2, 1), centered(terms, 1, 3, 0)},
               convolution_attributes(terms))};
}

/// The sums of a QLinear operator as levels of its output. The operands' scales lie along these axes.
Term requantized(Term sums, std::int64_t first_axis, std::int64_t second_axis) {
  Decomposition& terms = *sums.owner;
  terms.check_dtype(7, kByteDTypes);
  const auto parameter = [&](std::size_t input, std::int64_t axis) {
    const Term given = terms.required(input).floats();
    if (given.elements() == 1) return given.reshape({});
    Term spread = given.rank() == 1 && sums.rank() > 1 ? given.along(axis, sums.rank()) : given;
    if (broadcast_shapes(spread.shape(), sums.shape()) != sums.shape()) check_shape(terms.request, input, {});
    return spread;
  };
  const Term factor = parameter(1, first_axis) * parameter(4, second_axis) / parameter(6, first_axis);
  return to_levels(sums.floats() * factor, parameter(7, first_axis), terms.input(7).dtype());
}

Terms qlinear_matmul(Decomposition& terms) {
  return {
      requantized(node("wgops.WholeMatMul", {centered(terms, 0, 2, -2), centered(terms, 3, 5, -1)}), -2, -1)};
}

Terms qlinear_conv(Decomposition& terms) {
  const bool last = terms.flag("channels_last") && terms.input(0).rank() > 2;
  const Term x = centered(terms, 0, 2, last ? -1 : 1);
  Term sums = node("wgops.WholeConv", {last ? x.move_axis(-1, 1) : x, centered(terms, 3, 5, 0)},
                   convolution_attributes(terms));
  terms.check_dtype(8, {DType::int32});
  check_shape(terms.request, 8, {sums.extent(1)});
  if (terms.input(8).given()) sums = sums + terms.input(8).along(1, sums.rank());
  const Term y = requantized(sums, 1, 1);
  return {last ? y.move_axis(1, -1) : y};
}

}  // namespace

Operators linear_quantization_operators() {
  const std::string_view bytes = "int8 and uint8";
  const std::string_view spread =
      "one number, a list along the axis, or the shape of x with an element for each block";
  const AttributeInfo axis{"axis", "integer (default 1)"};
  const AttributeInfo block{"block_size",
                            "how many neighbours along the axis share a scale (default 0: no blocks)"};
  const std::vector<std::string_view> tiles{"matmul_tiled", "matmul_split"};
  const AttributeInfo group{"group", "as in Conv"};
  const auto scaled_operands = [](const std::array<std::string_view, 6>& names, std::string_view as) {
    const std::string_view each = "one number, or one for each of its rows, columns or filters";
    return std::vector<Operand>{{names[0], "", as},
                                {names[1], "", each},
                                {names[2], "", "likewise"},
                                {names[3], "", as},
                                {names[4], "", each},
                                {names[5], "", "likewise"},
                                {"y_scale", "", "one number"},
                                {"y_zero_point", "", "one number"}};
  };
  Operator conv{.id = "ai.onnx.QLinearConv",
                .summary = "ConvInteger plus a bias, scaled and rounded to the levels of y.",
                .dtypes = bytes,
                .inputs = scaled_operands({"x", "x_scale", "x_zero_point", "w", "w_scale", "w_zero_point"},
                                          "as in Conv"),
                .outputs = {{"y", "", "in the dtype of y_zero_point"}},
                .attributes = window_attributes({group}),
                .variants = tiles,
                .decompose = qlinear_conv,
                .has_kernel = true};
  conv.inputs.push_back(optional_operand("B", "int32 (M)"));
  Operator channels_last = conv;
  channels_last.id = "com.microsoft.QLinearConv";
  channels_last.attributes.push_back({"channels_last", "1 for images as (N, ..., C) (default 0)"});
  return {
      {.id = "ai.onnx.QuantizeLinear",
       .summary = "round(x / y_scale) + y_zero_point, saturated. Ties go to even.",
       .dtypes = "float32, float16, bfloat16 or int32, to integers of 4, 8 or 16 bits",
       .inputs =
           {{"x", "", "any rank"},
            {"y_scale", "", spread},
            {.name = "y_zero_point", .summary = "likewise (default 0)", .optional = true, .four_bit = true}},
       .outputs = {{.name = "y",
                    .summary = "the shape of x, in the dtype of y_zero_point",
                    .four_bit = true}},
       .attributes = {axis,
                      block,
                      {"output_dtype", "the dtype without y_zero_point (default uint8)"},
                      {"precision", "the dtype of the division (default: that of y_scale)"},
                      {"saturate", "ignored: it is for 8-bit floats"}},
       .decompose = quantize_linear},
      {.id = "ai.onnx.DequantizeLinear",
       .summary = "(x - x_zero_point) * x_scale.",
       .dtypes = "integers of 4, 8 or 16 bits, or int32, to float32, float16 or bfloat16",
       .inputs =
           {{.name = "x", .summary = "any rank", .four_bit = true},
            {"x_scale", "", spread},
            {.name = "x_zero_point", .summary = "likewise (default 0)", .optional = true, .four_bit = true}},
       .outputs = {{"y", "", "the shape of x"}},
       .attributes = {axis, block, {"output_dtype", "a dtype (default: that of x_scale)"}},
       .decompose = dequantize_linear},
      {.id = "ai.onnx.DynamicQuantizeLinear",
       .summary = "QuantizeLinear to uint8, with the scale and the zero point that just cover x and 0.",
       .dtypes = kFloatDTypes,
       .inputs = {{"x", "", "any rank"}},
       .outputs = {{"y", "", "uint8, of the shape of x"},
                   {"y_scale", "", "a float32"},
                   {"y_zero_point", "", "a uint8"}},
       .variants = {"quantize_dynamic"},
       .lower = lower_dynamic<true>,
       .decompose = dynamic_quantize_linear,
       .has_kernel = true},
      // DynamicQuantizeLinear's levels less their zero point, and its scale.
      {.id = "wgops.DynamicSteps",
       .inputs = {{"x"}},
       .outputs = {{"steps"}, {"scale"}},
       .lower = lower_dynamic<false>,
       .decompose = dynamic_steps,
       .has_kernel = true},
      {.id = "wgops.ScaledMatMul",
       .inputs = {{"A"}, {"B"}, {"a_scale"}, {"b_scale"}},
       .outputs = {{"Y"}},
       .decompose = scaled_matmul,
       .has_kernel = true},
      {.id = "ai.onnx.MatMulInteger",
       .summary = "The MatMul of A and B, each less its zero point. It is exact, but wraps at 32 bits.",
       .dtypes = bytes,
       .inputs = {{"A", "a", "as in MatMul"},
                  {"B", "b", "likewise"},
                  optional_operand("a_zero_point", "one number, or one for each row (default 0)"),
                  optional_operand("b_zero_point", "one number, or one for each column (default 0)")},
       .outputs = {{"Y", "y", "int32"}},
       .variants = tiles,
       .decompose = matmul_integer,
       .has_kernel = true},
      {.id = "ai.onnx.ConvInteger",
       .summary = "The Conv of x and w, each less its zero point. It is exact, but wraps at 32 bits.",
       .dtypes = bytes,
       .inputs = {{"x", "", "as in Conv"},
                  {"w", "", "likewise"},
                  optional_operand("x_zero_point", "one number (default 0)"),
                  optional_operand("w_zero_point", "one number, or one for each filter (default 0)")},
       .outputs = {{"y", "", "int32"}},
       .attributes = window_attributes({group}),
       .variants = tiles,
       .decompose = conv_integer,
       .has_kernel = true},
      {.id = "ai.onnx.QLinearMatMul",
       .summary = "MatMulInteger, scaled and rounded to the levels of y.",
       .dtypes = bytes,
       .inputs =
           scaled_operands({"a", "a_scale", "a_zero_point", "b", "b_scale", "b_zero_point"}, "as in MatMul"),
       .outputs = {{"y", "", "in the dtype of y_zero_point"}},
       .variants = tiles,
       .decompose = qlinear_matmul,
       .has_kernel = true},
      conv,
      channels_last};
}

}  // namespace wgops::ops
