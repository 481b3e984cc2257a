// The functions of the map kernel, over the whole range of their arguments.
#include <catch2/catch_test_macros.hpp>

#include <cmath>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "harness/test.hpp"
#include "kernels/random_request.hpp"

namespace wgops::test {
namespace {

using enum DType;

/// Edge values, then numbers of every magnitude. No float is subnormal as a float32, which WGSL may flush.
HostTensor wide_ranging(DType dtype, const Shape& shape, double least, double most) {
  std::vector<double> edges{0,          -0.0,   1,       -1,     2,      -2,      3,     -3,    0.5,
                            -0.5,       2.5,    7,       127,    -128,   255,     256,   65504, 65520,
                            0x1p24 + 1, 0x1p31, -0x1p31, 0x1p32, 0x1p63, -0x1p63, 0x1p64};
  std::erase_if(edges, [&](double edge) { return std::abs(edge) > most; });
  edges.insert(edges.end(), {NAN, HUGE_VAL, -HUGE_VAL});
  HostTensor tensor({dtype, shape});
  Random random(shape.size());
  for (std::uint64_t i = 0; i < tensor.spec.elements(); ++i) {
    const double fraction = static_cast<double>(random.between(0, 1LL << 52)) * 0x1p-52;
    const double drawn =
        (i % 3 == 0 ? 7 * fraction : least * std::pow(most / least, fraction)) * (random.one_in(2) ? 1 : -1);
    const std::uint64_t bits = encode(dtype, i < edges.size() ? edges[i] : drawn);
    tensor.set_bits(i, is_integer(dtype) && i >= edges.size() ? bits ^ random.between(0, 3) : bits);
  }
  return tensor;
}

void check_on(const Device& gpu, const std::string& op, const std::vector<HostTensor>& inputs,
              const Attributes& attributes = {}) {
  Request request{op, {}, attributes};
  for (const HostTensor& input : inputs) request.inputs.push_back(input.spec);
  cases::Case test = cases::make_case(fmt::format("{} of {}", op, dtype_name(inputs[0].spec.dtype)), request);
  for (std::size_t i = 0; i < inputs.size(); ++i) test.inputs[i] = cases::listed(inputs[i]);
  // Converting leaves no room for a last place.
  if (op == "Cast") test.outputs[0].tolerance = 0;
  const harness::Outcome outcome = harness::test_case(gpu, test, {.unprepared = true});
  INFO(outcome.message << ", to " << dtype_name(test.request.outputs[0].dtype));
  CHECK(outcome.passed());
}

}  // namespace

TEST_CASE("functions of one float hold from the least numbers to the greatest, and at NaN and infinity") {
  const Device gpu;
  const HostTensor x = wide_ranging(float32, {30000}, 1e-36, 3e37);
  for (const char* op :
       {"Neg",       "Abs",   "Sqrt",        "Reciprocal", "Exp",      "Log",   "Erf",     "Sin",
        "Cos",       "Floor", "Ceil",        "Round",      "Sign",     "Tanh",  "Sigmoid", "Relu",
        "LeakyRelu", "Gelu",  "HardSigmoid", "HardSwish",  "Softplus", "IsNaN", "IsInf"}) {
    check_on(gpu, op, {x});
  }
  check_on(gpu, "Gelu", {x}, {{"approximate", "tanh"}});
  check_on(gpu, "Clip", {x}, {{"min", -1.5}, {"max", 3.0}});
}

TEST_CASE("functions of two numbers hold for every pair of edge values and magnitudes") {
  const Device gpu;
  for (const DType dtype : {float32, int8, uint32, int32, int64, uint64}) {
    const double most = dtype == float32 ? 1e18 : std::ldexp(1, 8 * static_cast<int>(dtype_size(dtype)));
    const double least = dtype == float32 ? 1e-15 : 1;
    const std::vector inputs{wide_ranging(dtype, {150, 1}, least, most),
                             wide_ranging(dtype, {150}, least, most)};
    for (const char* op : {"Sub", "Mul", "Div", "Pow", "Min", "Less", "GreaterOrEqual", "Equal"})
      check_on(gpu, op, inputs);
    check_on(gpu, "Mod", inputs, {{"fmod", 1}});
    if (dtype != float32) check_on(gpu, "Mod", inputs);
  }
}

TEST_CASE("every dtype casts to every other, rounding once") {
  const Device gpu;
  for (const DType from : all_dtypes()) {
    const HostTensor x =
        wide_ranging(from, {4000}, is_float(from) ? 1e-12 : 1, from == float64 ? 1e42 : 1e20);
    for (const DType to : all_dtypes()) {
      const bool refused = (from == float64 && is_integer(to)) || (to == float64 && !is_float(from));
      // Narrow integers all take one path.
      const bool alike = is_integer(from) && is_integer(to) && dtype_size(from) == 2;
      if (from != to && !refused && !alike) check_on(gpu, "Cast", {x}, {{"to", std::string(dtype_name(to))}});
    }
  }
}

}  // namespace wgops::test
