#include <algorithm>
#include <cmath>
#include <numeric>

#include "cases/expected.hpp"
#include "cases/support.hpp"

using namespace wgops;
using namespace wgops::cases;
using namespace wgops::testing;

namespace {

constexpr DType kFloat = DType::float32;

HostTensor input(const std::string& dtype, int length, const std::string& contents) {
  return make_inputs(parse_one(file_with("Transpose", copy_of(dtype, length, contents))))[0];
}

Values data(const std::string& dtype, int length, const std::string& members) {
  return values_of(input(dtype, length, R"("data": {"kind": )" + members + "}"));
}

bool passes(double got, double want, const Tolerance& tolerance, DType dtype = kFloat) {
  return !compare(tensor_of(dtype, {}, {got}), tensor_of(dtype, {}, {want}), tolerance);
}

}  // namespace

TEST_CASE("Each kind of data gives its elements") {
  CHECK(data("int8", 2, R"("values", "values": {"$ref": "#/fixtureArrays/pair"})") == Values{5, 6});
  CHECK(data("int8", 5, R"("cycle", "values": [-1, 2.0])") == Values{-1, 2, -1, 2, -1});
  CHECK(data("bool", 2, R"("cycle", "values": [true, 0, 1])") == Values{1, 0});
  CHECK(data("float16", 2, R"("constant", "value": 2049)") == Values{2048, 2048});
  CHECK(data("bfloat16", 1, R"("negativeInfinity")") == Values{-HUGE_VAL});
  CHECK(data("float32", 5, R"("linspace", "start": 1, "end": -1)") == Values{1, 0.5, 0, -0.5, -1});
  CHECK(data("float32", 1, R"("linspace", "start": 3, "end": 4)") == Values{3});
  const double wave =
      data("float64", 2, R"("fillFloat32", "offset": 1, "scale": 2, "sinStep": 0.5, "cosStep": 0.25)")[1];
  CHECK(std::abs(wave - 3.4069470595) < 1e-9);
  CHECK(values_of(input("uint8", 5, R"("dist": "linearMod", "step": 3, "mod": 7)")) == Values{0, 3, 6, 2, 5});
  CHECK(values_of(input("int16", 2, R"("dist": "constant", "value": -9)")) == Values{-9, -9});

  const HostTensor floats = input(
      "float32", 5, R"("data": {"kind": "values", "values": [-0, "-Infinity", "NaN", "0xffa00001", 1e-45]})");
  CHECK(std::vector{floats.bits(0), floats.bits(1), floats.bits(2), floats.bits(3), floats.bits(4)} ==
        std::vector<std::uint64_t>{0x80000000, 0xff800000, 0x7fc00000, 0xffa00001, 1});
  const HostTensor wide = input(
      "uint64", 2, R"("data": {"kind": "values", "values": ["18446744073709551615", 9007199254740993]})");
  CHECK(wide.bits(0) == ~std::uint64_t{0});
  CHECK(wide.bits(1) == 9007199254740993);
}

TEST_CASE("Distributions have the stated range and spread") {
  constexpr int kCount = 20000;
  const Values normal = values_of(input("float32", kCount, R"("dist": "normal", "seed": 3, "scale": 2)"));
  CHECK(std::abs(std::accumulate(normal.begin(), normal.end(), 0.0) / kCount) < 0.05);
  CHECK(std::abs(std::inner_product(normal.begin(), normal.end(), normal.begin(), 0.0) / kCount - 4) < 0.15);
  CHECK(normal != values_of(input("float32", kCount, R"("dist": "normal", "seed": 4, "scale": 2)")));

  const auto range = [](const std::string& dtype, const std::string& members) {
    const auto [least, most] = std::ranges::minmax(values_of(input(dtype, kCount, members)));
    return Values{std::round(least * 10) / 10, std::round(most * 10) / 10};
  };
  CHECK(range("float32", R"("dist": "uniform", "scale": 3)") == Values{0, 3});
  CHECK(range("float16", R"("dist": "uniform", "signed": true)") == Values{-1, 1});
  CHECK(range("int32", R"("dist": "uniform", "min": -4, "max": 5)") == Values{-4, 4});
  CHECK(range("uint8", R"("dist": "randint", "min": 0, "max": 256)") == Values{0, 255});
  CHECK(range("bool", R"("dist": "uniform")") == Values{0, 1});
  CHECK(range("int8", "") == Values{-128, 127});
  CHECK(range("bfloat16", "") == Values{-2, 2});
}

TEST_CASE("The generator is the same on every platform") {
  // The first two outputs of SplitMix64 from the state 0.
  const HostTensor bits = make_tensor({DType::uint64, {2}}, fill::Bits{0});
  CHECK(bits.bits(0) == 0xe220a8397b1dcdaf);
  CHECK(bits.bits(1) == 0x6e789e6aa1b965f4);
}

TEST_CASE("The bits distribution holds the values that arithmetic would alter") {
  for (const DType dtype : {kFloat, DType::float16, DType::bfloat16, DType::float64}) {
    const HostTensor tensor = make_tensor({dtype, {300}}, fill::Bits{1});
    const std::uint64_t exponent = encode(dtype, HUGE_VAL);
    int payloads = 0;
    int negative_zeros = 0;
    int subnormals = 0;
    for (int i = 0; i < 300; ++i) {
      const std::uint64_t bits = tensor.bits(i);
      payloads += std::isnan(decode(dtype, bits)) && (bits & 1) != 0;
      negative_zeros += bits == encode(dtype, -0.0);
      subnormals += (bits & exponent) == 0 && decode(dtype, bits) != 0;
    }
    CHECK(std::min({payloads, negative_zeros, subnormals}) > 2);
  }
}

TEST_CASE("Every fill gives single elements, and survives a case file") {
  for (const DType dtype : all_dtypes()) {
    const Fill cycle = listed(make_tensor({dtype, {41}}, fill::Bits{5}));
    for (const Fill& fill : std::vector<Fill>{
             fill::Varied{1}, fill::Bits{~std::uint64_t{0}}, fill::Normal{3, 0.1}, fill::Uniform{4, 9, true},
             fill::RandomIntegers{5, 0, 2}, fill::LinearMod{7, 13}, fill::Linspace{-0.1, 99}, cycle}) {
      CAPTURE(dtype_name(dtype), fill.index());
      Case test = make_case("a \"name\"", {"Transpose", {{dtype, {3, 101}}}, {{"perm", Ints{0, 1}}}});
      test.inputs[0] = fill;
      test.kernel = {"some_variant", {{"WORKGROUP_SIZE", 64}}};
      const HostTensor whole = make_inputs(test)[0];
      const HostTensor sample =
          expect(test, input_sources(test), std::vector<reference::Indices>{{302, 0, 257}})[0].values;
      CHECK(std::vector{sample.bits(0), sample.bits(1), sample.bits(2)} ==
            std::vector{whole.bits(302), whole.bits(0), whole.bits(257)});

      const Case again = parse_one(to_case_file({&test, 1}));
      CHECK((make_inputs(again)[0].data == whole.data));
      CHECK((again.name == test.name && again.kernel == test.kernel &&
             again.request.attributes == test.request.attributes));
    }
  }
}

TEST_CASE("Comparison follows the tolerance, and the rules for NaN and infinity") {
  CHECK(passes(103, 100, {.absolute = 1, .relative = 0.02}));
  CHECK_FALSE(passes(103.5, 100, {.absolute = 1, .relative = 0.02}));
  CHECK(passes(-0.0, 0, {}));
  CHECK_FALSE(passes(-0.0, 0, {.bitwise = true}));
  CHECK(passes(HUGE_VAL, HUGE_VAL, {}));
  CHECK_FALSE(passes(1e38, HUGE_VAL, {.relative = 1}));
  CHECK_FALSE(passes(NAN, NAN, {}));
  CHECK_FALSE(passes(NAN, NAN, {.bitwise = true}));
  CHECK(passes(-NAN, NAN, {.allow_nan = true}));
  CHECK_FALSE(passes(-NAN, NAN, {.bitwise = true, .allow_nan = true}));
  CHECK_FALSE(passes(NAN, 1, {.absolute = 9, .allow_nan = true}));
  CHECK(passes(-1, 0, {.absolute = 1}, DType::int64));

  HostTensor near = tensor_of(DType::int64, {}, {0x1p60});
  near.set_bits(0, near.bits(0) + 1);
  CHECK(compare(near, tensor_of(DType::int64, {}, {0x1p60}), {}));
}

TEST_CASE("A mismatch gives the first index, both values and the count") {
  const HostTensor want({kFloat, {2, 600}});
  HostTensor got = want;
  got.set_bits(601, encode(kFloat, 1.5));
  got.set_bits(1199, 1);
  CHECK(to_string(compare(got, want, {}).value()) ==
        "2 of 1200 elements are wrong; the first is at index 601 [1, 1]: got 1.5, want 0");
  const std::vector<std::uint64_t> indices{4, 17};
  const auto sampled =
      compare_sample(tensor_of(kFloat, {2}, {1, 2}), tensor_of(kFloat, {2}, {1, 3}), {}, indices, {4, 5});
  CHECK(sampled.value().position == Shape{3, 2});
}

TEST_CASE("Default tolerances are tight, and scale with the inputs") {
  const auto resize = [](DType dtype, const char* mode, double magnitude) {
    Case test = make_case("c", {"Resize", {{dtype, {9}}}, {{"mode", mode}, {"sizes", Ints{20}}}});
    test.inputs[0] = listed(tensor_of(dtype, {2}, {1, magnitude}));
    return tolerance_for(test);
  };
  CHECK(resize(kFloat, "nearest", 1).bitwise);
  CHECK(passes(5e-7, 0, resize(kFloat, "linear", 1)));
  CHECK_FALSE(passes(2e-6, 0, resize(kFloat, "linear", 1)));
  CHECK(passes(5e-4, 0, resize(kFloat, "linear", -1000)));
  CHECK(passes(1 + 0x1p-10, 1, resize(DType::float16, "cubic", 1), DType::float16));
  CHECK_FALSE(passes(1 + 0x1p-9, 1, resize(DType::float16, "cubic", 1), DType::float16));
  CHECK(passes(8, 7, resize(DType::uint8, "linear", 200), DType::uint8));
  CHECK_FALSE(passes(9, 7, resize(DType::uint8, "linear", 200), DType::uint8));

  const Tolerance stated = tolerance_for(
      parse_one(file_with("Resize", R"("attrs": {"mode": "linear"}, "tolerance": 5, "relTolerance": 0.5,
      "inputs": {"x": {"dtype": "float32", "shape": [1]}}, "outputs": {"y": {"dtype": "float32", "shape": [2], "tolerance": 0}})")));
  CHECK(Values{stated.absolute, stated.relative} == Values{0, 0.5});
  const auto moving = [](const std::string& fields) {
    return tolerance_for(parse_one(file_with("Transpose", fields + copy_of("float32", 1))));
  };
  CHECK(moving(R"("tolerance": 0, )").bitwise);
  CHECK(passes(4, 0, moving(R"("tolerance": 5, )")));
  CHECK_FALSE(passes(6, 0, moving(R"("tolerance": 5, )")));
}
