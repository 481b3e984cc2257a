// Floats are computed in double precision and rounded once. Integers are computed in 128 bits and wrapped.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "reference/index_map.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {
namespace {

using Whole = __int128;
using Reals = std::span<const double>;
using Wholes = std::span<const Whole>;
using Bits = std::span<const std::uint64_t>;
using Element = std::function<std::uint64_t(Bits)>;

constexpr Accuracy kExact{.moves = false};
constexpr Accuracy kClose{.moves = false, .relative = 2e-6};
/// The argument of an exponential is rounded before it is taken.
constexpr Accuracy kExponential{.moves = false, .relative = 3e-5};
/// Near a pole, the cosine has few digits left.
constexpr Accuracy kTangent{.moves = false, .relative = 1e-4, .absolute = 3e-7};
constexpr Accuracy kNearZeros{.moves = false, .relative = 2e-6, .absolute = 3e-7};

std::uint64_t wrap(DType dtype, Whole value) {
  return static_cast<std::uint64_t>(value) & ~std::uint64_t{0} >> (64 - 8 * dtype_size(dtype));
}

Source broadcasting(const Request& request, std::span<const Source> inputs, const Element& element) {
  std::vector<IndexMap> maps;
  maps.reserve(inputs.size());
  for (const TensorSpec& input : request.inputs)
    maps.push_back(broadcast_map(input.shape, request.outputs[0].shape));
  return
      [maps, inputs, element, bits = std::vector<std::uint64_t>(inputs.size())](std::uint64_t index) mutable {
        for (std::size_t i = 0; i < inputs.size(); ++i) bits[i] = maps[i].element(inputs[i], index);
        return element(bits);
      };
}

Operator by_element(std::string_view id, Accuracy accuracy,
                    const std::function<Element(const Request&)>& element_for) {
  return {
      id,
      {},
      [element_for](const Request& request, std::span<const Source> inputs) {
        return broadcasting(request, inputs, element_for(request));
      },
      [accuracy](const Request& request) { return is_float(request.outputs[0].dtype) ? accuracy : kExact; }};
}

template <class Real, class Integer>
Element numeric(const Request& request, const Real& real, const Integer& integer) {
  const DType from = request.inputs[0].dtype;
  const DType to = request.outputs[0].dtype;
  if (is_float(from)) {
    return [=, values = std::vector<double>(request.inputs.size())](Bits bits) mutable {
      for (std::size_t i = 0; i < bits.size(); ++i) values[i] = decode(from, bits[i]);
      return encode(to, real(values));
    };
  }
  return [=, values = std::vector<Whole>(request.inputs.size())](Bits bits) mutable {
    for (std::size_t i = 0; i < bits.size(); ++i) values[i] = whole_value(from, bits[i]);
    return wrap(to, integer(values));
  };
}

using RealFunction = std::function<double(Reals)>;
using WholeFunction = std::function<Whole(Wholes)>;

Operator row(std::string_view id, Accuracy accuracy, double (*real)(Reals),
             Whole (*integer)(Wholes) = nullptr) {
  return by_element(id, accuracy, [=](const Request& request) {
    return numeric<RealFunction, WholeFunction>(request, real, integer);
  });
}

/// For a formula that reads alike for floats and integers.
template <class Formula>
Operator both(std::string_view id, Formula /*formula*/) {
  return row(
      id, kExact, [](Reals x) -> double { return Formula{}(x); },
      [](Wholes x) -> Whole { return Formula{}(x); });
}

Operator with_attributes(std::string_view id, Accuracy accuracy,
                         RealFunction (*real_for)(const Attributes&)) {
  return by_element(id, accuracy, [=](const Request& request) {
    return numeric(request, real_for(request.attributes), WholeFunction());
  });
}

double coefficient(const Attributes& attributes, std::string_view name, double usual) {
  return static_cast<float>(get_float(attributes, name).value_or(usual));
}

double total(Reals x) {
  double sum = 0;
  for (const double term : x) sum += term;
  return sum;
}

bool has_nan(Reals x) {
  return std::ranges::any_of(x, [](double value) { return std::isnan(value); });
}
double unit(double x) { return std::isnan(x) ? x : std::clamp(x, 0.0, 1.0); }
/// The limit, not NaN, at minus infinity.
double gated(double x, double share) { return share == 0 ? 0 : x * share; }

Whole whole_power(Whole base, Whole exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? whole_power(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const auto root = static_cast<std::uint64_t>(whole_power(base, exponent / 2));
  const std::uint64_t square = root * root;
  return exponent % 2 == 0 ? square : square * static_cast<std::uint64_t>(base);
}

Element power(const Request& request) {
  return [base = request.inputs[0].dtype, exponent = request.inputs[1].dtype](Bits bits) {
    const double y = decode(exponent, bits[1]);
    const double real = std::pow(decode(base, bits[0]), y);
    if (is_float(base) && is_float(exponent)) return encode(base, real);
    if (is_float(base)) {
      // A double does not hold the last bit of every integer.
      const bool negative = std::signbit(decode(base, bits[0])) && bits[1] % 2 == 1;
      return encode(base, negative ? -std::abs(real) : std::abs(real));
    }
    if (y != std::floor(y)) return encode(base, std::trunc(real));
    const Whole whole = is_float(exponent) ? whole_value(DType::int64, encode(DType::int64, y))
                                           : whole_value(exponent, bits[1]);
    return wrap(base, whole_power(whole_value(base, bits[0]), whole));
  };
}

Element modulus(const Request& request) {
  const bool like_c = get_flag(request.attributes, "fmod");
  return numeric<RealFunction, WholeFunction>(
      request,
      [like_c](Reals x) {
        const double rest = std::fmod(x[0], x[1]);
        if (like_c) return rest;
        if (rest == 0) return x[1] < 0 ? -0.0 : 0.0;
        return (rest < 0) == (x[1] < 0) ? rest : rest + x[1];
      },
      [like_c](Wholes x) -> Whole {
        if (x[1] == 0) return 0;
        const Whole rest = x[0] % x[1];
        return like_c || rest == 0 || (rest < 0) == (x[1] < 0) ? rest : rest + x[1];
      });
}

Element shift(const Request& request) {
  const bool left = request.attributes.at("direction") == Attribute("LEFT");
  return numeric<RealFunction, WholeFunction>(request, nullptr, [left](Wholes x) {
    Whole value = x[0];
    for (Whole step = x[1] < 0 ? 64 : std::min<Whole>(x[1], 64); step > 0; --step)
      value = left ? static_cast<std::uint64_t>(value * 2) : (value - (value & 1)) / 2;
    return value;
  });
}

Element clip(const Request& request) {
  const DType dtype = request.inputs[0].dtype;
  const auto less = [dtype](std::uint64_t a, std::uint64_t b) {
    return is_float(dtype) ? decode(dtype, a) < decode(dtype, b)
                           : whole_value(dtype, a) < whole_value(dtype, b);
  };
  return [=, least = number_of(request, "min", dtype), most = number_of(request, "max", dtype)](Bits bits) {
    std::uint64_t result = bits[0];
    if (least && (less(result, *least) || std::isnan(decode(dtype, *least)))) result = *least;
    if (most && (less(*most, result) || std::isnan(decode(dtype, *most)))) result = *most;
    return result;
  };
}

/// Rounded to odd, so that rounding it again to a narrower float gives the nearest.
double nearly(Whole value) {
  const auto magnitude = static_cast<std::uint64_t>(value < 0 ? -value : value);
  const int dropped = std::max(64 - 53 - std::countl_zero(magnitude), 0);
  const std::uint64_t kept = magnitude >> dropped | (magnitude % (std::uint64_t{1} << dropped) != 0 ? 1 : 0);
  return std::ldexp(static_cast<double>(kept), dropped) * (value < 0 ? -1 : 1);
}

Source cast(const Request& request, std::span<const Source> inputs) {
  return [from = request.inputs[0].dtype, to = request.outputs[0].dtype, inputs](std::uint64_t index) {
    const std::uint64_t bits = inputs[0](index);
    if (from == to) return bits;
    if (is_float(from))
      return encode(to, is_integer(to) ? std::trunc(decode(from, bits)) : decode(from, bits));
    return is_integer(to) ? wrap(to, whole_value(from, bits)) : encode(to, nearly(whole_value(from, bits)));
  };
}

Source range(const Request& request, std::span<const Source> /*inputs*/) {
  const DType dtype = request.outputs[0].dtype;
  return [dtype, start = *number_of(request, "start", dtype),
          delta = *number_of(request, "delta", dtype)](std::uint64_t index) {
    if (is_float(dtype))
      return encode(dtype, decode(dtype, start) + static_cast<double>(index) * decode(dtype, delta));
    return wrap(dtype, start + index * delta);
  };
}

Accuracy range_accuracy(const Request& request) {
  const DType dtype = request.outputs[0].dtype;
  if (!is_float(dtype)) return kExact;
  const double distance =
      decode(dtype, *number_of(request, "limit", dtype)) - decode(dtype, *number_of(request, "start", dtype));
  return {.moves = false, .absolute = 0x1p-23 * std::abs(distance)};
}

Accuracy sum_accuracy(const Request& request) {
  const auto terms = static_cast<double>(request.inputs.size());
  // Past the bindings of one kernel nothing more is lost: partial sums are stored as float32.
  return {.moves = false, .of_inputs = terms * terms * 0x1p-24};
}

Operator summing(Operator op) {
  op.accuracy = sum_accuracy;
  return op;
}

Operator pow_operator() {
  Operator op = by_element("ai.onnx.Pow", kExponential, power);
  op.accuracy = [](const Request& request) {
    if (is_float(request.inputs[0].dtype)) return kExponential;
    // A double does not hold every such result.
    const bool wide = is_float(request.inputs[1].dtype) && dtype_size(request.inputs[0].dtype) == 8;
    return wide ? Accuracy{.moves = false, .relative = 0x1p-48, .absolute = 1} : kExact;
  };
  return op;
}

}  // namespace

std::vector<Operator> elementwise_operators() {
  const auto exact = [](const Request&) { return kExact; };
  return {
      both("ai.onnx.Add", [](auto x) { return x[0] + x[1]; }),
      both("ai.onnx.Sub", [](auto x) { return x[0] - x[1]; }),
      row(
          "ai.onnx.Mul", kExact, [](Reals x) { return x[0] * x[1]; },
          [](Wholes x) {
            return static_cast<Whole>(static_cast<unsigned __int128>(x[0]) *
                                      static_cast<unsigned __int128>(x[1]));
          }),
      row(
          "ai.onnx.Div", kClose, [](Reals x) { return x[0] / x[1]; },
          [](Wholes x) { return x[1] == 0 ? 0 : x[0] / x[1]; }),
      pow_operator(),
      by_element("ai.onnx.Mod", kExact, modulus),
      row(
          "ai.onnx.Min", kExact, [](Reals x) { return has_nan(x) ? NAN : std::ranges::min(x); },
          [](Wholes x) { return std::ranges::min(x); }),
      row(
          "ai.onnx.Max", kExact, [](Reals x) { return has_nan(x) ? NAN : std::ranges::max(x); },
          [](Wholes x) { return std::ranges::max(x); }),
      summing(row("ai.onnx.Sum", kExact, total)),
      summing(row("ai.onnx.Mean", kExact, [](Reals x) { return total(x) / static_cast<double>(x.size()); })),
      both("ai.onnx.Neg", [](auto x) { return -x[0]; }),
      both("ai.onnx.Abs", [](auto x) { return x[0] < 0 ? -x[0] : x[0]; }),
      row("ai.onnx.Sqrt", kClose, [](Reals x) { return std::sqrt(x[0]); }),
      row("ai.onnx.Reciprocal", kClose, [](Reals x) { return 1 / x[0]; }),
      row("ai.onnx.Exp", kExponential, [](Reals x) { return std::exp(x[0]); }),
      row("ai.onnx.Log", kClose, [](Reals x) { return std::log(x[0]); }),
      row("ai.onnx.Erf", kClose, [](Reals x) { return std::erf(x[0]); }),
      row("ai.onnx.Sin", kNearZeros, [](Reals x) { return std::sin(x[0]); }),
      row("ai.onnx.Cos", kNearZeros, [](Reals x) { return std::cos(x[0]); }),
      row("ai.onnx.Tan", kTangent, [](Reals x) { return std::tan(x[0]); }),
      row("ai.onnx.Asin", kClose, [](Reals x) { return std::asin(x[0]); }),
      row("ai.onnx.Acos", kClose, [](Reals x) { return std::acos(x[0]); }),
      row("ai.onnx.Atan", kClose, [](Reals x) { return std::atan(x[0]); }),
      row("ai.onnx.Sinh", kExponential, [](Reals x) { return std::sinh(x[0]); }),
      row("ai.onnx.Cosh", kExponential, [](Reals x) { return std::cosh(x[0]); }),
      row("ai.onnx.Asinh", kClose, [](Reals x) { return std::asinh(x[0]); }),
      row("ai.onnx.Acosh", kClose, [](Reals x) { return std::acosh(x[0]); }),
      row("ai.onnx.Atanh", kClose, [](Reals x) { return std::atanh(x[0]); }),
      row("ai.onnx.Floor", kExact, [](Reals x) { return std::floor(x[0]); }),
      row("ai.onnx.Ceil", kExact, [](Reals x) { return std::ceil(x[0]); }),
      row("ai.onnx.Round", kExact, [](Reals x) { return std::nearbyint(x[0]); }),
      both("ai.onnx.Sign", [](auto x) { return x[0] > 0 ? 1 : (x[0] < 0 ? -1 : x[0]); }),
      by_element("ai.onnx.Clip", kExact, clip),

      row("ai.onnx.Tanh", kClose, [](Reals x) { return std::tanh(x[0]); }),
      row("ai.onnx.Sigmoid", kExponential, [](Reals x) { return 1 / (1 + std::exp(-x[0])); }),
      both("ai.onnx.Relu", [](auto x) { return x[0] < 0 ? 0 : x[0]; }),
      with_attributes("ai.onnx.LeakyRelu", kExact,
                      [](const Attributes& attributes) -> RealFunction {
                        return [alpha = coefficient(attributes, "alpha", 0.01)](Reals x) {
                          return x[0] < 0 ? alpha * x[0] : x[0];
                        };
                      }),
      both("ai.onnx.PRelu", [](auto x) { return x[0] < 0 ? x[1] * x[0] : x[0]; }),
      with_attributes(
          "ai.onnx.Gelu", kNearZeros,
          [](const Attributes& attributes) -> RealFunction {
            if (!attributes.contains("approximate") || attributes.at("approximate") == Attribute("none"))
              return [](Reals x) { return gated(x[0], std::erfc(-x[0] / std::numbers::sqrt2) / 2); };
            return [](Reals x) {
              return gated(x[0], (1 + std::tanh(std::sqrt(2 / std::numbers::pi) *
                                                (x[0] + 0.044715 * std::pow(x[0], 3)))) /
                                     2);
            };
          }),
      with_attributes("ai.onnx.HardSigmoid", kNearZeros,
                      [](const Attributes& attributes) -> RealFunction {
                        return [alpha = coefficient(attributes, "alpha", 0.2),
                                beta = coefficient(attributes, "beta", 0.5)](Reals x) {
                          return unit(alpha * x[0] + beta);
                        };
                      }),
      row("ai.onnx.HardSwish", kNearZeros, [](Reals x) { return gated(x[0], unit(x[0] / 6 + 0.5)); }),
      row("ai.onnx.Softplus", kExponential,
          [](Reals x) { return x[0] > 40 ? x[0] : std::log1p(std::exp(x[0])); }),

      both("ai.onnx.Equal", [](auto x) { return x[0] == x[1]; }),
      both("ai.onnx.Less", [](auto x) { return x[0] < x[1]; }),
      both("ai.onnx.LessOrEqual", [](auto x) { return x[0] <= x[1]; }),
      both("ai.onnx.Greater", [](auto x) { return x[0] > x[1]; }),
      both("ai.onnx.GreaterOrEqual", [](auto x) { return x[0] >= x[1]; }),
      both("ai.onnx.Not", [](auto x) { return x[0] == 0; }),
      both("ai.onnx.And", [](auto x) { return x[0] != 0 && x[1] != 0; }),
      both("ai.onnx.Or", [](auto x) { return x[0] != 0 || x[1] != 0; }),
      both("ai.onnx.Xor", [](auto x) { return x[0] != x[1]; }),
      row("ai.onnx.BitwiseAnd", kExact, nullptr, [](Wholes x) { return x[0] & x[1]; }),
      row("ai.onnx.BitwiseOr", kExact, nullptr, [](Wholes x) { return x[0] | x[1]; }),
      row("ai.onnx.BitwiseXor", kExact, nullptr, [](Wholes x) { return x[0] ^ x[1]; }),
      row("ai.onnx.BitwiseNot", kExact, nullptr, [](Wholes x) { return ~x[0]; }),
      by_element("ai.onnx.BitShift", kExact, shift),
      row("ai.onnx.IsNaN", kExact, [](Reals x) -> double { return std::isnan(x[0]); }),
      with_attributes("ai.onnx.IsInf", kExact,
                      [](const Attributes& attributes) -> RealFunction {
                        return [negative = get_int(attributes, "detect_negative") != 0,
                                positive = get_int(attributes, "detect_positive") != 0](Reals x) {
                          return std::isinf(x[0]) && (x[0] < 0 ? negative : positive);
                        };
                      }),

      {"ai.onnx.Cast", {}, cast, exact},
      {"ai.onnx.CastLike", {}, cast, exact},
      {"ai.onnx.Range", {}, range, range_accuracy},
  };
}

}  // namespace wgops::reference
