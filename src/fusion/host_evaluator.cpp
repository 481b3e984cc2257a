#include "fusion/host_evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/dtype.hpp"

namespace wgops::fusion {
namespace {

using kernels::Leaf;
using Whole = __int128;

struct Element {
  DType dtype;
  std::uint64_t bits;

  double real() const { return decode(dtype, bits); }
  Whole whole() const { return whole_value(dtype, bits); }
};

std::uint64_t wrapped(DType dtype, Whole value) {
  return static_cast<std::uint64_t>(value) & ~std::uint64_t{0} >> (64 - 8 * dtype_size(dtype));
}

/// What integers and floats do alike.
template <class T>
std::optional<T> common_function(std::string_view name, T a, T b) {
  using Function = T (*)(T, T);
  static const std::map<std::string_view, Function> functions{
      {"add", [](T x, T y) -> T { return x + y; }},
      {"sub", [](T x, T y) -> T { return x - y; }},
      {"neg", [](T x, T) -> T { return -x; }},
      {"abs", [](T x, T) -> T { return x <= 0 ? 0 - x : x; }},
      {"min", [](T x, T y) -> T { return x < y || std::isnan(static_cast<double>(x)) ? x : y; }},
      {"max", [](T x, T y) -> T { return x > y || std::isnan(static_cast<double>(x)) ? x : y; }},
      {"relu", [](T x, T) -> T { return x < 0 ? 0 : x; }},
      {"sign", [](T x, T) -> T { return x > 0 ? 1 : std::max<T>(x < 0 ? -1 : x, -1); }},
      {"equal", [](T x, T y) -> T { return x == y; }},
      {"less", [](T x, T y) -> T { return x < y; }},
      {"less_equal", [](T x, T y) -> T { return x <= y; }},
      {"greater", [](T x, T y) -> T { return x > y; }},
      {"greater_equal", [](T x, T y) -> T { return x >= y; }},
  };
  const auto found = functions.find(name);
  return found == functions.end() ? std::nullopt : std::optional(found->second(a, b));
}

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return std::copysign(rest != 0 && std::signbit(rest) != std::signbit(b) ? rest + b : rest, b);
}

std::optional<double> real_function(std::string_view name, double a, double b) {
  if (name == "mul") return a * b;
  if (name == "div") return a / b;
  if (name == "fmod") return std::fmod(a, b);
  if (name == "mod") return floored_remainder(a, b);
  if (name == "pow") return std::pow(a, b);
  if (name == "exp") return std::exp(a);
  if (name == "log") return std::log(a);
  if (name == "sin") return std::sin(a);
  if (name == "cos") return std::cos(a);
  if (name == "tanh") return std::tanh(a);
  if (name == "erf") return std::erf(a);
  if (name == "reciprocal") return 1 / a;
  if (name == "sqrt") return std::sqrt(a);
  if (name == "floor") return std::floor(a);
  if (name == "ceil") return std::ceil(a);
  if (name == "round") return std::nearbyint(a);
  return common_function(name, a, b);
}

std::optional<Whole> whole_function(std::string_view name, Whole a, Whole b) {
  if (name == "mul") return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
  if (name == "div") return b == 0 ? 0 : a / b;
  if (name == "fmod") return b == 0 ? 0 : a % b;
  if (name == "mod") return b == 0 ? 0 : (a % b + b) % b;
  if (name == "not") return a == 0;
  if (name == "and") return a & b;
  if (name == "or") return a | b;
  if (name == "xor") return a ^ b;
  if (name == "complement") return ~a;
  if (name == "shift_left") return b < 0 || b > 63 ? 0 : static_cast<std::uint64_t>(a) << b;
  if (name == "shift_right") return a >> (b < 0 || b > 64 ? 64 : b);
  if (name == "pow" && b < 0) return a == 1 || a == -1 ? whole_function(name, a, -b) : 0;
  if (name == "pow" || name == "unsigned_pow") {
    std::uint64_t result = 1;
    for (auto square = static_cast<std::uint64_t>(a); b > 0; b /= 2, square *= square)
      result *= b % 2 == 1 ? square : 1;
    return result;
  }
  return common_function(name, a, b);
}

std::uint64_t cast_element(DType to, const Element& from) {
  if (!is_integer(to)) return encode(to, from.real());
  return is_float(from.dtype) ? encode(to, std::trunc(from.real())) : wrapped(to, from.whole());
}

std::optional<std::uint64_t> step_bits(const kernels::Step& step, const std::vector<Element>& earlier) {
  const Element& a = earlier[step.arguments.front()];
  const Element& b = earlier[step.arguments.back()];
  if (step.function == "select") return a.bits != 0 ? earlier[step.arguments[1]].bits : b.bits;
  if (step.function == "cast") return cast_element(step.dtype, a);
  if (step.function == "fractional_pow") return encode(step.dtype, std::trunc(std::pow(a.real(), b.real())));
  if (step.function == "whole_pow") {
    const double magnitude = std::pow(std::abs(a.real()), earlier[step.arguments[1]].real());
    return encode(step.dtype, b.bits % 2 == 1 ? std::copysign(magnitude, a.real()) : magnitude);
  }
  if (is_float(a.dtype)) {
    const std::optional<double> result = real_function(step.function, a.real(), b.real());
    return result ? std::optional(encode(step.dtype, *result)) : std::nullopt;
  }
  const std::optional<Whole> result = whole_function(step.function, a.whole(), b.whole());
  return result ? std::optional(wrapped(step.dtype, *result)) : std::nullopt;
}

}  // namespace

std::uint64_t HostEvaluator::leaf_bits(const Leaf& leaf, const Ints& point) const {
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    if (point[axis] < leaf.axes[axis].begin || point[axis] >= leaf.axes[axis].end) return 0;
  }
  if (leaf.kind == Leaf::Kind::guard) return 1;
  if (leaf.kind == Leaf::Kind::constant) return leaf.bits;
  kernels::View place = shifted(leaf.view(), point);
  if (leaf.kind == Leaf::Kind::coordinate) return wrapped(leaf.dtype, place.offset);
  const auto read = [&](const kernels::View& at) {
    return tensors_[at.slot.index]->bits(at.offset / at.element_bytes());
  };
  if (leaf.lookup) {
    Whole index = whole_value(leaf.lookup->dtype, read(shifted(leaf.index_view(), point)));
    if (index < 0) index += leaf.lookup->extent;
    if (index < 0 || index >= leaf.lookup->extent) return 0;
    place.offset += static_cast<std::int64_t>(index) * leaf.lookup->pitch;
  }
  return read(place);
}

std::optional<HostTensor> HostEvaluator::evaluate(const Value& value) {
  const kernels::Expression& expression = value.expression;
  HostTensor result(value.spec);
  Ints point(expression.space.size(), 0);
  std::vector<Element> elements;
  for (std::uint64_t index = 0; index < value.spec.elements() && !failed_; ++index) {
    elements.clear();
    for (const kernels::Step& step : expression.steps) {
      const std::optional<std::uint64_t> bits =
          step.function.empty() ? leaf_bits(expression.leaves[step.leaf], point) : step_bits(step, elements);
      failed_ |= !bits;
      elements.push_back({step.dtype, bits.value_or(0)});
    }
    result.set_bits(index, elements.back().bits);
    for (std::size_t axis = point.size(); axis-- > 0;) {
      if (++point[axis] < expression.space[axis]) break;
      point[axis] = 0;
    }
  }
  return failed_ ? std::nullopt : std::optional(std::move(result));
}

Value HostEvaluator::materialize(const Value& value) {
  return loaded(hold(std::make_shared<const HostTensor>(evaluate(value).value_or(HostTensor(value.spec)))),
                value.spec.shape);
}

kernels::View HostEvaluator::hold(std::shared_ptr<const HostTensor> tensor) {
  const TensorSpec spec = tensor->spec;
  tensors_.push_back(std::move(tensor));
  return {{kernels::SlotKind::constant, static_cast<std::uint32_t>(tensors_.size() - 1)},
          spec.dtype,
          0,
          kernels::dense_byte_strides(spec.shape, spec.dtype)};
}

}  // namespace wgops::fusion
