// The functions of the map kernel, over the whole range of their arguments.
#include <catch2/catch_test_macros.hpp>

#include <cmath>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "harness/test.hpp"
#include "host_support.hpp"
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

HostTensor list_of(DType dtype, const testing::Values& values) {
  return testing::tensor_of(dtype, {std::ssize(values)}, values);
}

void check_gives(const Device& gpu, const std::string& op, const std::vector<HostTensor>& inputs,
                 const HostTensor& expected) {
  std::vector<Tensor> operands;
  operands.reserve(inputs.size());
  for (const HostTensor& input : inputs) operands.push_back(gpu.upload(input.data, input.spec));
  HostTensor got(expected.spec);
  gpu.call(op, operands)[0].read(got.data);
  CAPTURE(op, dtype_name(expected.spec.dtype));
  CHECK(testing::values_of(got) == testing::values_of(expected));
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
    check_on(gpu, "Mod", inputs);
  }
}

TEST_CASE("a whole root of an integer is exact, and that of its neighbour is rounded down") {
  const Device gpu;
  for (const DType dtype : {uint8, int32, int64}) {
    for (const int degree : {2, 4}) {
      // To where a double still tells a power from its neighbour.
      const double most = std::pow(std::min(decode(dtype, encode(dtype, HUGE_VAL)), 0x1p46), 1.0 / degree);
      testing::Values bases;
      testing::Values roots;
      for (std::int64_t whole = 2; static_cast<double>(whole) <= most; whole += 1 + whole / 50) {
        const auto root = static_cast<double>(whole);
        bases.insert(bases.end(), {std::pow(root, degree), std::pow(root, degree) - 1});
        roots.insert(roots.end(), {root, root - 1});
      }
      check_gives(gpu, "Pow", {list_of(dtype, bases), list_of(float32, {1.0 / degree})},
                  list_of(dtype, roots));
    }
  }
  check_gives(gpu, "Pow",
              {list_of(int64, {9, 4, 0, 0, 1, -4, 5, 7}),
               list_of(float32, {14.5, 40.5, 0.5, -0.5, -2.5, 0.5, -0.5, 1e-9})},
              list_of(int64, {68630377364883, HUGE_VAL, 0, HUGE_VAL, 1, 0, 0, 1}));
}

TEST_CASE("every bit of an integer exponent counts") {
  const Device gpu;
  check_gives(gpu, "Pow",
              {list_of(float32, {-1, -1, -0.0, -2}), list_of(int64, {0x1p24 + 1, 0x1p40, -3, 0x1p40 + 1})},
              list_of(float32, {-1, 1, -HUGE_VAL, -HUGE_VAL}));
  // 3 to the power 2^64 - 1 is its inverse, modulo 2^32.
  check_gives(gpu, "Pow", {list_of(uint32, {3}), list_of(uint64, {HUGE_VAL})}, list_of(uint32, {0xaaaaaaab}));
}

TEST_CASE("a floored remainder of floats has the sign of the divisor") {
  check_gives(Device(), "Mod",
              {list_of(float32, {-5.5, 5.5, 5.5, -3, -3}), list_of(float32, {2, -2, 2, HUGE_VAL, -HUGE_VAL})},
              list_of(float32, {0.5, -0.5, 1.5, HUGE_VAL, -3}));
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
