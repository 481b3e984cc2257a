// Activations that add a bias first, or gate one tensor by another.
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

/// The first input as float32, plus the second if it is given.
Term with_bias(Decomposition& terms) {
  const Term x = terms.float_input(0);
  check_same_dtype(terms.request);
  check_shape(terms.request, 1, x.rank() > 0 ? Shape{x.extent(-1)} : Shape{});
  return plus_optional(x.floats(), terms.input(1));
}

Term bias_split_gelu(Decomposition& terms) {
  terms.check_rank(0, {3});
  const Term x = with_bias(terms);
  if (x.extent(2) % 2 != 0)
    fail("X is {}, but its last extent must be even", to_string(terms.input(0).spec()));
  const std::int64_t half = x.extent(2) / 2;
  return x.slice(2, 0, half) * node("Gelu", {x.slice(2, half, half)});
}

Term swiglu(Decomposition& terms) {
  check_same_dtype(terms.request);
  check_shape(terms.request, 1, terms.input(0).shape());
  return node("Swish", {terms.float_input(0).floats()}, terms.request.attributes) * terms.input(1).floats();
}

Term shrink(Decomposition& terms) {
  const Term x = terms.input(0).floats();
  const double threshold = terms.real("lambd", 0.5);
  const double bias = terms.real("bias", 0);
  return where(x < -threshold, x + bias, where(x > threshold, x - bias, 0));
}

Operator gating(std::string_view id, std::string_view summary, std::vector<Operand> inputs,
                std::vector<AttributeInfo> attributes, Term (*formula)(Decomposition&)) {
  return {.id = id,
          .summary = summary,
          .dtypes = kFloatDTypes,
          .inputs = std::move(inputs),
          .outputs = {{"Y", "output", "in the dtype of the first input"}},
          .attributes = std::move(attributes),
          .decompose = [formula](Decomposition& terms) {
            return Terms{formula(terms).to(terms.input(0).dtype())};
          }};
}

}  // namespace

Operators fused_activation_operators() {
  const Operand x{"X", "input", "any rank"};
  const std::string_view row = "as long as the last axis";
  const auto gelu = [](Decomposition& terms) { return node("Gelu", {with_bias(terms)}); };
  Operators all{
      gating("ai.onnx.Shrink",
             "X + bias below -lambd, X - bias above lambd, and 0 between. It is computed in float32.", {x},
             {{"lambd", "float (default 0.5)"}, {"bias", "float (default 0)"}}, shrink),
      gating("ai.onnx.SwiGLU", "Swish(A) * B.", {{"A", "", "any rank"}, {"B", "", "the shape of A"}},
             {{"alpha", "as in Swish"}}, swiglu),
      gating("com.microsoft.Gelu", "As Gelu.", {x}, {}, gelu),
      gating("com.microsoft.BiasGelu", "Gelu(A + B).", {{"A", "", "any rank"}, {"B", "", row}}, {}, gelu),
      gating(
          "com.microsoft.FastGelu", "Gelu(X + bias), approximated by tanh.",
          {x, optional_operand("bias", row)}, {},
          [](Decomposition& terms) { return node("Gelu", {with_bias(terms)}, {{"approximate", "tanh"}}); }),
      gating("com.microsoft.QuickGelu", "X * sigmoid(alpha * X).", {x}, {{"alpha", "float (default 1.702)"}},
             [](Decomposition& terms) {
               return node("Swish", {with_bias(terms)}, {{"alpha", terms.real("alpha", 1.702)}});
             }),
      gating("com.microsoft.BiasSplitGelu",
             "The first half of each row of X + bias, times the Gelu of the second.",
             {{"X", "", "(N, S, D), with an even D"}, {"bias", "", "(D)"}}, {}, bias_split_gelu)};
  all[0].dtypes = "float32, float16, bfloat16 and integers";
  all[3].outputs[0].alias = "C";
  return all;
}

}  // namespace wgops::ops
