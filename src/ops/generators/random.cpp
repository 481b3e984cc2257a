// Random numbers as a hash of each element's position, so that they fuse like any other map.
#include <bit>
#include <numbers>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

/// A one-to-one map of uint32 in which every bit of the result depends on every bit of `x`.
Term scrambled(Term x) {
  x = (x ^ shift_right(x, x.number(16))) * 0x7feb352d;
  x = (x ^ shift_right(x, x.number(15))) * 0x846ca68b;
  return x ^ shift_right(x, x.number(16));
}

/// Float32 from 0 up to 1. Each `stream` gives others.
Term uniform(Term key, std::int64_t count, std::uint32_t stream) {
  Decomposition& terms = *key.owner;
  const std::uint32_t seed = std::bit_cast<std::uint32_t>(static_cast<float>(terms.real("seed", 0)));
  const Term salt = scrambled((key ^ seed) + (stream + 1) * 0x9e3779b9U);
  const Term bits = scrambled(scrambled(terms.iota(count).to(DType::uint32) + salt) ^ salt);
  return shift_right(bits, bits.number(8)).floats() * 0x1p-24;
}

template <bool kNormal, bool kLike>
Terms draw(Decomposition& terms) {
  TensorSpec spec =
      kLike ? terms.input(0).spec() : TensorSpec{DType::float32, required_ints(terms.request, "shape")};
  spec.dtype = get_dtype(terms.request.attributes, "dtype").value_or(spec.dtype);
  if (!is_float(spec.dtype)) fail("dtype is {}, but must be a float", dtype_name(spec.dtype));
  const std::size_t position = kLike ? 1 : 0;
  terms.check_dtype(position, {DType::uint32});
  check_shape(terms.request, position, {});
  const Term key = terms.input(position).given() ? terms.input(position) : terms.number(DType::uint32, 0);
  const auto count = static_cast<std::int64_t>(spec.elements());
  Term x = uniform(key, count, 0);
  if (kNormal) {
    const Term radius = node("Sqrt", {node("Log", {1 - x}) * -2});
    x = radius * node("Cos", {uniform(key, count, 1) * (2 * std::numbers::pi)}) * terms.real("scale", 1) +
        terms.real("mean", 0);
  } else {
    x = x * (terms.real("high", 1) - terms.real("low", 0)) + terms.real("low", 0);
  }
  return {x.to(spec.dtype).reshape(spec.shape)};
}

template <bool kNormal, bool kLike>
Operator drawing(std::string_view id) {
  Operator op{
      .id = id,
      .summary = kNormal ? "Normally distributed numbers." : "Uniformly distributed numbers.",
      .dtypes = kFloatDTypes,
      .inputs = {optional_operand("key", "a uint32 that joins the seed. With neither, each run draws a key")},
      .outputs = {{"output", "y", "of that shape"}},
      .attributes = {{kNormal ? "mean" : "low", "float (default 0)"},
                     {kNormal ? "scale" : "high", "float (default 1)"},
                     {"seed",
                      "float. With it, every run gives the same numbers, which are not ONNX Runtime's"},
                     {"dtype", kLike ? "a dtype's name or number (default: that of input)"
                                     : "a dtype's name or number (default float32)"}},
      .decompose = draw<kNormal, kLike>,
      .draws = true};
  if (kLike)
    op.inputs.insert(op.inputs.begin(),
                     {.name = "input", .alias = "x", .summary = "only its shape counts", .spec_only = true});
  if (!kLike) op.attributes.push_back({"shape", "integers"});
  return op;
}

}  // namespace

Operators random_operators() {
  return {drawing<true, false>("ai.onnx.RandomNormal"), drawing<true, true>("ai.onnx.RandomNormalLike"),
          drawing<false, false>("ai.onnx.RandomUniform"), drawing<false, true>("ai.onnx.RandomUniformLike")};
}

}  // namespace wgops::ops
