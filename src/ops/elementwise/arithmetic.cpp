// Operators that combine elements at the same position: a row each, over a function of the map kernel.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/common.hpp"
#include "ops/host_operand.hpp"

namespace wgops::ops {
namespace {

struct Domain {
  std::string_view text;
  bool (*holds)(DType);
};

constexpr Domain kFloats{"float32, float16, bfloat16", is_float};
constexpr Domain kSigned{"float32, float16, bfloat16 and signed integers",
                         [](DType d) { return is_float(d) || is_signed_integer(d); }};
constexpr Domain kNumbers{"float32, float16, bfloat16 and integers",
                          [](DType d) { return d != DType::boolean; }};
constexpr Domain kIntegers{"integers", is_integer};
constexpr Domain kComparable{"all but float64", [](DType) { return true; }};
constexpr Domain kBools{"bool", [](DType d) { return d == DType::boolean; }};

struct Operands {
  std::vector<Operand> inputs;
  Operand output;
  bool gives_bool = false;
};

/// A float attribute that becomes a further argument of the function.
struct Coefficient {
  AttributeInfo info;
  double usual;
};

void check_domain(const Request& request, const Domain& domain, std::size_t input = 0) {
  const DType dtype = request.inputs[input].dtype;
  const std::string name = operand_name(get_operator(request.op).inputs, input);
  if (!domain.holds(dtype)) fail("{} is {}, but the dtypes are {}", name, dtype_name(dtype), domain.text);
}

/// What a chain of steps on a dtype keeps between them.
DType working_dtype(DType dtype) { return is_float(dtype) && dtype_size(dtype) < 4 ? DType::float32 : dtype; }

Value apply(const Call& call, std::string_view function, Values arguments) {
  return apply(call.lowering, function, call.result(), std::move(arguments));
}

Operator row(std::string_view id, std::string_view function, const Operands& operands, const Domain& domain,
             std::string_view summary, const std::vector<Coefficient>& coefficients = {}) {
  Operator op{.id = id,
              .summary = summary,
              .dtypes = domain.text,
              .inputs = operands.inputs,
              .outputs = {operands.output},
              .in_place = true};
  for (const Coefficient& coefficient : coefficients) op.attributes.push_back(coefficient.info);
  op.infer = [domain, coefficients, gives_bool = operands.gives_bool](const Request& request) -> Specs {
    check_domain(request, domain);
    check_same_dtype(request);
    for (const Coefficient& coefficient : coefficients) get_float(request.attributes, coefficient.info.name);
    return {{gives_bool ? DType::boolean : request.inputs[0].dtype, broadcast_inputs(request)}};
  };
  op.lower = [function, coefficients](const Call& call) -> Values {
    Values arguments = call.inputs;
    for (const auto& [info, usual] : coefficients)
      arguments.push_back(float_constant(get_float(call.request.attributes, info.name).value_or(usual)));
    return list_of(apply(call, function, std::move(arguments)));
  };
  return op;
}

/// The row with attributes of its own, a further check and another lowering.
Operator amended(Operator op, std::vector<AttributeInfo> attributes, void (*check)(const Request&),
                 Value (*lower)(const Call&)) {
  op.attributes = std::move(attributes);
  op.infer = [usual = op.infer, check](const Request& request) {
    Specs outputs = usual(request);
    if (check != nullptr) check(request);
    return outputs;
  };
  if (lower != nullptr) op.lower = [lower](const Call& call) { return list_of(lower(call)); };
  return op;
}

/// Floats stay float32 until the last step.
Value chain(const Call& call, std::string_view function, bool ends) {
  const DType dtype = call.result().dtype;
  Value result = call.inputs[0];
  for (std::size_t i = 1; i < call.inputs.size(); ++i) {
    const bool last = ends && i + 1 == call.inputs.size();
    const TensorSpec spec{last ? dtype : working_dtype(dtype),
                          broadcast_shapes(result.spec.shape, call.inputs[i].spec.shape).value()};
    result = apply(call.lowering, function, spec, {result, call.inputs[i]});
  }
  return result;
}

Value lower_mean(const Call& call) {
  return apply(call, "div",
               {chain(call, "add", false), float_constant(static_cast<double>(call.inputs.size()))});
}

void check_mod(const Request& request) { get_flag(request.attributes, "fmod"); }

Value lower_mod(const Call& call) {
  return apply(call, get_flag(call.request.attributes, "fmod") ? "fmod" : "mod", call.inputs);
}

Specs infer_pow(const Request& request) {
  for (const std::size_t input : {0, 1}) check_domain(request, kNumbers, input);
  return {{request.inputs[0].dtype, broadcast_inputs(request)}};
}

/// The exponent, if it is one constant for which a few products do.
std::optional<int> small_exponent(const Value& exponent) {
  constexpr double kMost = 8;
  const kernels::Leaf* leaf = exponent.expression.only_leaf();
  if (leaf == nullptr || leaf->kind != kernels::Leaf::Kind::constant) return {};
  const double value = decode(leaf->dtype, leaf->bits);
  if (value < 2 || value > kMost || value != std::floor(value)) return {};
  return static_cast<int>(value);
}

Value multiplied_out(const Call& call, int exponent, DType dtype) {
  const Value& base = call.inputs[0];
  if (exponent == 1) return base;
  const bool odd = exponent % 2 == 1;
  const Value part = multiplied_out(call, odd ? exponent - 1 : exponent / 2, working_dtype(dtype));
  return apply(call.lowering, "mul", {dtype, call.result().shape}, {part, odd ? base : part});
}

Value float_power(const Call& call) {
  const Value& base = call.inputs[0];
  const Value& exponent = call.inputs[1];
  if (is_float(exponent.spec.dtype)) return apply(call, "pow", call.inputs);
  return apply(call, "whole_pow",
               {base, cast(call.lowering, exponent, working_dtype(base.spec.dtype)),
                cast(call.lowering, exponent, DType::uint32)});
}

Value integer_power(const Call& call) {
  fusion::Lowering& lowering = call.lowering;
  const Value& base = call.inputs[0];
  const Value& exponent = call.inputs[1];
  if (exponent.spec.dtype == DType::uint64) return apply(call, "unsigned_pow", call.inputs);
  Value by_integers = apply(call, "pow", {base, cast(lowering, exponent, DType::int64)});
  if (!is_float(exponent.spec.dtype)) return by_integers;
  const Value whole = apply(lowering, "equal", {DType::boolean, exponent.spec.shape},
                            {apply(lowering, "floor", exponent.spec, {exponent}), exponent});
  const DType dtype = base.spec.dtype;
  const TensorSpec wide{is_signed_integer(dtype) ? DType::int64 : DType::uint64, call.result().shape};
  const Value root = apply(lowering, "fractional_pow", wide, {cast(lowering, base, wide.dtype), exponent});
  const Value held =
      apply(lowering, "min", wide, {root, fusion::filled({wide.dtype}, encode(dtype, HUGE_VAL))});
  return apply(call, "select", {whole, by_integers, cast(lowering, held, dtype)});
}

Values lower_pow(const Call& call) {
  if (const std::optional<int> exponent = small_exponent(call.inputs[1]))
    return {multiplied_out(call, *exponent, call.result().dtype)};
  return {is_float(call.result().dtype) ? float_power(call) : integer_power(call)};
}

void check_clip(const Request& request) {
  for (const std::string_view name : {"min", "max"})
    get_element(request.attributes, name, request.inputs[0].dtype);
}

Value lower_clip(const Call& call) {
  Value result = call.inputs[0];
  if (const auto least = scalar_operand(call, "min", result.spec.dtype))
    result = apply(call, "max", {result, *least});
  if (const auto most = scalar_operand(call, "max", result.spec.dtype))
    result = apply(call, "min", {result, *most});
  return result;
}

void check_prelu(const Request& request) {
  if (broadcast_inputs(request) != request.inputs[0].shape)
    fail("slope {} does not broadcast to X {}", request.inputs[1].shape, request.inputs[0].shape);
}

std::string_view gelu_function(const Request& request) {
  constexpr std::array<std::string_view, 2> kWords{"none", "tanh"};
  return get_word(request.attributes, "approximate", kWords) == 0 ? "gelu" : "gelu_tanh";
}

std::string_view shift_function(const Request& request) {
  constexpr std::array<std::string_view, 2> kWords{"LEFT", "RIGHT"};
  if (!request.attributes.contains("direction")) fail("direction is missing");
  return get_word(request.attributes, "direction", kWords) == 0 ? "shift_left" : "shift_right";
}

bool detects(const Request& request, std::string_view name) {
  return !request.attributes.contains(name) || get_flag(request.attributes, name);
}

void check_is_inf(const Request& request) {
  for (const std::string_view name : {"detect_negative", "detect_positive"}) detects(request, name);
}

Value lower_is_inf(const Call& call) {
  Value result = fusion::filled(call.result(), 0);
  if (detects(call.request, "detect_negative")) result = apply(call, "is_negative_inf", call.inputs);
  if (!detects(call.request, "detect_positive")) return result;
  return apply(call, "or", {result, apply(call, "is_positive_inf", call.inputs)});
}

}  // namespace

Operators elementwise_operators() {
  const Operands xy{{{"X", "x", "any rank"}}, {"Y", "y", "the shape of X"}};
  const Operands io{{{"input", "x", "any rank"}}, {"output", "y", "the shape of input"}};
  const Operands abc{{{"A", "a", "any rank"}, {"B", "b", "the dtype of A"}},
                     {"C", "c", "the two shapes broadcast together"}};
  const Operands compare{abc.inputs, {"C", "c", "bool, of the two shapes broadcast together"}, true};
  const Operands test{xy.inputs, {"Y", "y", "bool, of the shape of X"}, true};
  const Operands sloped{{xy.inputs[0], {"slope", "", "the dtype of X, and a shape that broadcasts to its"}},
                        xy.output};
  const Operands power{{xy.inputs[0], {"Y", "y", "any of the dtypes"}},
                       {"Z", "z", "the dtype of X, and the two shapes broadcast together"}};
  const Operands shifted{{xy.inputs[0], {"Y", "y", "the dtype of X"}}, power.output};
  const auto many = [](std::string_view output) {
    return Operands{{{"data", "", "of one dtype", true}}, {output, "y", "the shapes broadcast together"}};
  };
  Operator pow =
      row("ai.onnx.Pow", "pow", power, kNumbers, "X to the power Y. A negative X takes any whole Y.");
  pow.infer = infer_pow;
  pow.lower = lower_pow;
  Operators all{
      row("ai.onnx.Add", "add", abc, kNumbers, "A + B."),
      row("ai.onnx.Sub", "sub", abc, kNumbers, "A - B."),
      row("ai.onnx.Mul", "mul", abc, kNumbers, "A * B."),
      row("ai.onnx.Div", "div", abc, kNumbers, "A / B. Integers round toward zero, and give 0 where B is 0."),
      pow,
      amended(
          row("ai.onnx.Mod", "mod", abc, kNumbers, "The remainder of A / B. Integers give 0 where B is 0."),
          {{"fmod", "0 (default) takes the sign of B, and 1 that of A"}}, check_mod, lower_mod),
      amended(row("ai.onnx.Min", "min", many("min"), kNumbers, "The least, or NaN if any is."), {}, nullptr,
              [](const Call& call) { return chain(call, "min", true); }),
      amended(row("ai.onnx.Max", "max", many("max"), kNumbers, "The greatest, or NaN if any is."), {},
              nullptr, [](const Call& call) { return chain(call, "max", true); }),
      amended(row("ai.onnx.Sum", "add", many("sum"), kFloats, "The sum, in float32 and rounded once."), {},
              nullptr, [](const Call& call) { return chain(call, "add", true); }),
      amended(row("ai.onnx.Mean", "add", many("mean"), kFloats, "The mean, in float32 and rounded once."), {},
              nullptr, lower_mean),
      row("ai.onnx.Neg", "neg", xy, kSigned, "-X."),
      row("ai.onnx.Abs", "abs", xy, kNumbers, "The magnitude."),
      row("ai.onnx.Sqrt", "sqrt", xy, kFloats, "The square root."),
      row("ai.onnx.Reciprocal", "reciprocal", xy, kFloats, "1 / X."),
      row("ai.onnx.Exp", "exp", io, kFloats, "The exponential."),
      row("ai.onnx.Log", "log", io, kFloats, "The natural logarithm."),
      row("ai.onnx.Erf", "erf", io, kFloats, "The error function."),
      row("ai.onnx.Sin", "sin", io, kFloats, "The sine, of an angle of any size."),
      row("ai.onnx.Cos", "cos", io, kFloats, "The cosine, of an angle of any size."),
      row("ai.onnx.Tan", "tan", io, kFloats, "The tangent, of an angle of any size."),
      row("ai.onnx.Asin", "asin", io, kFloats, "The inverse sine."),
      row("ai.onnx.Acos", "acos", io, kFloats, "The inverse cosine."),
      row("ai.onnx.Atan", "atan", io, kFloats, "The inverse tangent."),
      row("ai.onnx.Sinh", "sinh", io, kFloats, "The hyperbolic sine."),
      row("ai.onnx.Cosh", "cosh", io, kFloats, "The hyperbolic cosine."),
      row("ai.onnx.Asinh", "asinh", io, kFloats, "The inverse hyperbolic sine."),
      row("ai.onnx.Acosh", "acosh", io, kFloats, "The inverse hyperbolic cosine."),
      row("ai.onnx.Atanh", "atanh", io, kFloats, "The inverse hyperbolic tangent."),
      row("ai.onnx.Floor", "floor", xy, kFloats, "Rounds down."),
      row("ai.onnx.Ceil", "ceil", xy, kFloats, "Rounds up."),
      row("ai.onnx.Round", "round", xy, kFloats, "Rounds to the nearest whole number, and ties to even."),
      row("ai.onnx.Sign", "sign", io, kNumbers, "-1, 0 or 1."),
      amended(
          row("ai.onnx.Clip", "", io, kNumbers, "Raises to min, then lowers to max."),
          {{"min", "a number (default: none)", true, true}, {"max", "a number (default: none)", true, true}},
          check_clip, lower_clip),

      row("ai.onnx.Tanh", "tanh", io, kFloats, "The hyperbolic tangent."),
      row("ai.onnx.Sigmoid", "sigmoid", xy, kFloats, "1 / (1 + exp(-X))."),
      row("ai.onnx.Relu", "relu", xy, kSigned, "max(X, 0)."),
      row("ai.onnx.LeakyRelu", "leaky_relu", xy, kFloats, "X, or alpha * X where X is negative.",
          {{{"alpha", "float (default 0.01)"}, 0.01}}),
      amended(row("ai.onnx.PRelu", "leaky_relu", sloped, kNumbers, "X, or slope * X where X is negative."),
              {}, check_prelu, nullptr),
      amended(
          row("ai.onnx.Gelu", "gelu", xy, kFloats, "X times the normal distribution's share below X."),
          {{"approximate", "none (default) or tanh"}}, [](const Request& request) { gelu_function(request); },
          [](const Call& call) { return apply(call, gelu_function(call.request), call.inputs); }),
      row("ai.onnx.HardSigmoid", "hard_sigmoid", xy, kFloats, "alpha * X + beta, held between 0 and 1.",
          {{{"alpha", "float (default 0.2)"}, 0.2}, {{"beta", "float (default 0.5)"}, 0.5}}),
      row("ai.onnx.HardSwish", "hard_swish", xy, kFloats,
          "X times X / 6 + 1 / 2, the latter held between 0 and 1."),
      row("ai.onnx.Softplus", "softplus", xy, kFloats, "log(1 + exp(X))."),

      row("ai.onnx.Equal", "equal", compare, kComparable, "A == B."),
      row("ai.onnx.Less", "less", compare, kNumbers, "A < B."),
      row("ai.onnx.LessOrEqual", "less_equal", compare, kNumbers, "A <= B."),
      row("ai.onnx.Greater", "greater", compare, kNumbers, "A > B."),
      row("ai.onnx.GreaterOrEqual", "greater_equal", compare, kNumbers, "A >= B."),
      row("ai.onnx.Not", "not", xy, kBools, "Not X."),
      row("ai.onnx.And", "and", abc, kBools, "A and B."),
      row("ai.onnx.Or", "or", abc, kBools, "A or B."),
      row("ai.onnx.Xor", "xor", abc, kBools, "A or B, but not both."),
      row("ai.onnx.BitwiseAnd", "and", abc, kIntegers, "The bits that both have."),
      row("ai.onnx.BitwiseOr", "or", abc, kIntegers, "The bits that either has."),
      row("ai.onnx.BitwiseXor", "xor", abc, kIntegers, "The bits that only one has."),
      row("ai.onnx.BitwiseNot", "complement", xy, kIntegers, "Each bit inverted."),
      amended(
          row("ai.onnx.BitShift", "", shifted, kIntegers,
              "X shifted by Y bits. Those that leave are lost, and a sign is kept."),
          {{"direction", "LEFT or RIGHT"}}, [](const Request& request) { shift_function(request); },
          [](const Call& call) { return apply(call, shift_function(call.request), call.inputs); }),
      row("ai.onnx.IsNaN", "is_nan", test, kFloats, "Whether X is NaN."),
      amended(row("ai.onnx.IsInf", "", test, kFloats, "Whether X is infinite."),
              {{"detect_negative", "0 or 1 (default)"}, {"detect_positive", "0 or 1 (default)"}},
              check_is_inf, lower_is_inf),
  };
  for (Operator& op : all) {
    op.lower = [lower = op.lower](const Call& call) {
      check_computable(call);
      return lower(call);
    };
  }
  return all;
}

}  // namespace wgops::ops
