// Activations that are a few steps of other functions, in float32.
#include "core/attributes.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

/// What an activation's formula is written with.
struct Formula {
  const Call& call;
  Value x = as_dtype(call.lowering, call.inputs[0], DType::float32);

  Value operator()(std::string_view function, Values arguments) const {
    return compute(call.lowering, function, DType::float32, std::move(arguments));
  }

  Value attribute(std::string_view name, double usual) const {
    return float_constant(get_float(call.request.attributes, name).value_or(usual));
  }

  Value where_less(const Value& a, const Value& b, const Value& then, const Value& otherwise) const {
    return (*this)("select", {compute(call.lowering, "less", DType::boolean, {a, b}), then, otherwise});
  }

  /// x, or alpha * (exp(exponent) - 1) where x is negative. By tanh, which keeps the digits near 0.
  Value exponential_unit(const Value& alpha, const Value& exponent) const {
    const Formula& f = *this;
    const Value half = f("tanh", {f("mul", {exponent, float_constant(0.5)})});
    const Value grown = f("div", {f("add", {half, half}), f("sub", {float_constant(1), half})});
    return where_less(x, float_constant(0), f("mul", {alpha, grown}), x);
  }
};

Operator activation(std::string_view id, std::string_view summary, std::vector<AttributeInfo> attributes,
                    Value (*formula)(const Formula&)) {
  return {.id = id,
          .summary = summary,
          .dtypes = kFloatDTypes,
          .inputs = {{"X", "input", "any rank"}},
          .outputs = {{"Y", "output", "the shape of X"}},
          .attributes = std::move(attributes),
          .infer =
              [](const Request& request) {
                check_float(request, 0);
                for (const auto& [name, value] : request.attributes) get_float(request.attributes, name);
                return request.inputs;
              },
          .lower =
              [formula](const Call& call) {
                return Values{as_dtype(call.lowering, formula({call}), call.result().dtype)};
              },
          .in_place = true};
}

}  // namespace

Operators activation_operators() {
  const AttributeInfo alpha{"alpha", "float (default 1)"};
  return {
      activation("ai.onnx.Celu", "X, or alpha * (exp(X / alpha) - 1) where X is negative.", {alpha},
                 [](const Formula& f) {
                   return f.exponential_unit(f.attribute("alpha", 1),
                                             f("div", {f.x, f.attribute("alpha", 1)}));
                 }),
      activation("ai.onnx.Elu", "X, or alpha * (exp(X) - 1) where X is negative.", {alpha},
                 [](const Formula& f) { return f.exponential_unit(f.attribute("alpha", 1), f.x); }),
      activation("ai.onnx.Mish", "X * tanh(log(1 + exp(X))).", {},
                 [](const Formula& f) { return f("mul", {f.x, f("tanh", {f("softplus", {f.x})})}); }),
      activation("ai.onnx.Selu", "gamma times Elu.",
                 {{"alpha", "float (default 1.6732632)"}, {"gamma", "float (default 1.050701)"}},
                 [](const Formula& f) {
                   return f("mul", {f.attribute("gamma", 1.050701),
                                    f.exponential_unit(f.attribute("alpha", 1.6732632), f.x)});
                 }),
      activation(
          "ai.onnx.Softsign", "X divided by 1 plus its magnitude.", {},
          [](const Formula& f) { return f("div", {f.x, f("add", {float_constant(1), f("abs", {f.x})})}); }),
      activation("ai.onnx.Swish", "X * sigmoid(alpha * X).", {alpha},
                 [](const Formula& f) {
                   return f("mul", {f.x, f("sigmoid", {f("mul", {f.attribute("alpha", 1), f.x})})});
                 }),
      activation("ai.onnx.ThresholdedRelu", "X where it is above alpha, and else 0.", {alpha},
                 [](const Formula& f) {
                   return f.where_less(f.attribute("alpha", 1), f.x, f.x, float_constant(0));
                 }),
  };
}

}  // namespace wgops::ops
