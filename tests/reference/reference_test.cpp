#include "reference/reference.hpp"

#include <cmath>
#include <numeric>

#include "cases/expected.hpp"
#include "host_support.hpp"
#include "reference/convert.hpp"

using namespace wgops;
using namespace wgops::testing;

namespace {

constexpr DType kFloat = DType::float32;
constexpr const char* kCoordinates = "coordinate_transformation_mode";

/// Runs the whole reference, and checks that sampling every element gives the same.
HostTensor run(const std::string& op, const std::vector<HostTensor>& inputs, Attributes attributes = {}) {
  Request request{.op = op, .attributes = std::move(attributes)};
  std::vector<reference::Source> sources;
  for (const HostTensor& input : inputs) {
    request.inputs.push_back(input.spec);
    sources.emplace_back([&input](std::uint64_t index) { return input.bits(index); });
  }
  HostTensor output = reference::evaluate(request, inputs)[0];
  std::vector<std::uint64_t> indices(output.spec.elements());
  std::iota(indices.begin(), indices.end(), 0);
  HostTensor sampled = reference::sample(request, sources, indices);
  sampled.spec = output.spec;
  const bool bitwise = reference::accuracy(request).moves;
  CHECK_FALSE(cases::compare(sampled, output, {.bitwise = bitwise, .absolute = 1e-5, .allow_nan = true}));
  return output;
}

/// 0, 10, 20 and so on.
Values ramp(int length) {
  Values values(length);
  for (int i = 0; i < length; ++i) values[i] = 10.0 * i;
  return values;
}

Values resize(const Values& x, Attributes attributes, DType dtype = kFloat) {
  return values_of(run("Resize", {tensor_of(dtype, {std::ssize(x)}, x)}, std::move(attributes)));
}

Values linear(const Values& x, Attributes attributes, DType dtype = kFloat) {
  attributes["mode"] = "linear";
  return resize(x, std::move(attributes), dtype);
}

Values hundredths(Values values) {
  for (double& value : values) value = std::round(value * 100) / 100;
  return values;
}

Attributes crop(Floats roi, std::int64_t size) {
  return {{kCoordinates, "tf_crop_and_resize"},
          {"roi", std::move(roi)},
          {"sizes", Ints{size}},
          {"extrapolation_value", -1.0}};
}

}  // namespace

TEST_CASE("Transpose, Tile and Where move the right elements") {
  const HostTensor x = tensor_of(DType::int16, {1, 2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(values_of(run("Transpose", {x})) == Values{1, 4, 2, 5, 3, 6});
  const HostTensor cube = tensor_of(DType::uint8, {2, 2, 2}, {0, 1, 2, 3, 4, 5, 6, 7});
  CHECK(values_of(run("Transpose", {cube}, {{"perm", Ints{1, 2, 0}}})) == Values{0, 4, 1, 5, 2, 6, 3, 7});
  CHECK(values_of(run("Tile", {x}, {{"repeats", Ints{1, 1, 2}}})) ==
        Values{1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6});
  CHECK(run("Tile", {x}, {{"repeats", Ints{3, 0, 2}}}).spec.shape == Shape{3, 0, 6});

  HostTensor condition({DType::boolean, {2, 1}});
  condition.set_bits(1, 0x80);
  const HostTensor chosen =
      run("Where", {condition, tensor_of(kFloat, {}, {-0.0}), tensor_of(kFloat, {2}, {7, 8})});
  CHECK(values_of(chosen) == Values{7, 8, 0, 0});
  CHECK(chosen.bits(3) == 0x80000000);
}

TEST_CASE("BiasAdd rounds each sum to float32, and then once to the dtype") {
  const auto sum = [](DType dtype, double x, double bias, double skip) {
    return values_of(run("BiasAdd", {tensor_of(dtype, {1}, {x}), tensor_of(dtype, {1}, {bias}),
                                     tensor_of(dtype, {1}, {skip})}))[0];
  };
  CHECK(sum(kFloat, 0x1p24, 1, 1) == 0x1p24);
  CHECK(sum(DType::float16, 2048, 1, 1) == 2050);
  CHECK(sum(DType::float16, 60000, 60000, -60000) == 60000);
  CHECK(sum(DType::bfloat16, 256, 1, 1) == 258);
}

TEST_CASE("Resize maps coordinates with the given scale") {
  CHECK(linear(ramp(10), {{"scales", Floats{0.7}}}).size() == 7);
  CHECK(hundredths(linear(ramp(5), {{"scales", Floats{1.5}}})) ==
        Values{0, 5, 11.67, 18.33, 25, 31.67, 38.33});
  CHECK(hundredths(linear(ramp(5), {{"sizes", Ints{7}}})) == Values{0, 5.71, 12.86, 20, 27.14, 34.29, 40});
  CHECK(hundredths(linear(ramp(4), {{"scales", Floats{1.2}}})) == Values{0, 7.5, 15.83, 24.17});
  CHECK(linear(ramp(5), {{"scales", Floats{0.75}}, {kCoordinates, "align_corners"}}) == Values{0, 20, 40});
  CHECK(linear(ramp(5), {{"scales", Floats{0.5}}, {kCoordinates, "half_pixel_symmetric"}}) == Values{10, 30});
  CHECK(linear(ramp(7), {{"sizes", Ints{17}}})[8] == 30);
  for (const char* mode : {"pytorch_half_pixel", "align_corners"}) {
    CHECK(resize({7, 20, 30, 90}, {{"mode", "cubic"}, {"sizes", Ints{1}}, {kCoordinates, mode}}) ==
          Values{7});
  }
}

TEST_CASE("Nearest decides ties exactly") {
  CHECK(resize(ramp(22), {{"sizes", Ints{13}}})[6] == 100);
  CHECK(resize(ramp(20), {{"scales", Floats{0.3}}, {"nearest_mode", "round_prefer_ceil"}}) ==
        Values{10, 50, 80, 110, 150, 180});
  const auto asymmetric = [](int length, double scale, const char* mode) {
    return resize(ramp(length),
                  {{"scales", Floats{scale}}, {kCoordinates, "asymmetric"}, {"nearest_mode", mode}});
  };
  CHECK(asymmetric(8, 0.75, "legacy") == Values{0, 20, 30, 40, 60, 70});
  CHECK(asymmetric(2, 3, "legacy") == Values{0, 0, 0, 10, 10, 10});
  CHECK(asymmetric(2, 3, "ceil") == Values{0, 10, 10, 10, 10, 10});
  CHECK(asymmetric(8, 0.75, "floor") == Values{0, 10, 20, 40, 50, 60});
  CHECK(resize(ramp(6), {{"sizes", Ints{3}}, {kCoordinates, "tf_half_pixel_for_nn"}}) == Values{10, 30, 50});
}

TEST_CASE("Antialias widens the filter when shrinking only") {
  const Values x{80, 0, 40, 10, 0, 0, 20, 160};
  CHECK(hundredths(linear(x, {{"sizes", Ints{3}}, {"antialias", 1}})) == Values{38.84, 10.24, 66.51});
  CHECK(hundredths(linear(x, {{"sizes", Ints{3}}, {"antialias", 1}, {"exclude_outside", 1}})) ==
        Values{33.42, 10.24, 54.21});
  CHECK(linear(x, {{"sizes", Ints{11}}, {"antialias", 1}}) == linear(x, {{"sizes", Ints{11}}}));
}

TEST_CASE("Filtered integers round once and saturate") {
  const Attributes halve{{"sizes", Ints{3}}};
  CHECK(linear({0, 1, 1, 2, 2, 3}, halve, DType::uint8) == Values{0, 2, 2});
  CHECK(linear({0, -1, 1, 2, -3, -4}, {{"sizes", Ints{3}}, {"integer_rounding", "truncate"}}, DType::int8) ==
        Values{0, 1, -3});
  for (const char* rounding : {"half_to_even", "truncate"}) {
    const Attributes cubic{
        {"mode", "cubic"}, {"sizes", Ints{3}}, {"antialias", 1}, {"integer_rounding", rounding}};
    CHECK(resize(Values(11, 65535), cubic, DType::uint16) == Values(3, 65535));
  }
  CHECK(resize({0, 0, 255, 255}, {{"mode", "cubic"}, {"sizes", Ints{8}}}, DType::uint8) ==
        Values{0, 0, 0, 58, 197, 255, 255, 255});
}

TEST_CASE("Cropping decides exactly what is outside") {
  CHECK(linear(ramp(5), crop({0.25, 0.75}, 5)) == Values{10, 15, 20, 25, 30});
  CHECK(linear(ramp(5), crop({1, 0}, 3)) == Values{40, 20, 0});
  CHECK(linear(ramp(5), crop({}, 3)) == Values{0, 20, 40});
  CHECK(linear(ramp(5), crop({0.25, 0.5}, 1)) == Values{15});
  CHECK(linear(ramp(5), crop({-0.5, 1.5}, 5)) == Values{-1, 0, 20, 40, -1});
  CHECK(linear(ramp(5), crop({-1e-44, 1 + 0x1p-23}, 3))[0] == -1);
  CHECK(linear(ramp(5), crop({-1e-44, 1 + 0x1p-23}, 3))[2] == -1);
  CHECK(linear(ramp(5), crop({-1e38, 1e38}, 3)) == Values{-1, 0, -1});
  // The middle sample is a tie but for the tiny start.
  CHECK(resize(ramp(4), crop({0, 1}, 3))[1] == 10);
  CHECK(resize(ramp(4), crop({1e-44, 1}, 3))[1] == 20);
}

TEST_CASE("Resize follows the order of axes, and keeps the aspect ratio") {
  const HostTensor x = tensor_of(kFloat, {3, 5}, ramp(15));
  const HostTensor kept = run(
      "Resize", {x}, {{"mode", "linear"}, {"sizes", Ints{2, 4}}, {"keep_aspect_ratio_policy", "not_larger"}});
  CHECK(kept.spec.shape == Shape{2, 3});
  CHECK(values_of(kept) == Values{15, 30, 45, 90, 105, 120});
  CHECK(values_of(run("Resize", {x}, {{"axes", Ints{-1, 0}}, {"sizes", Ints{1, 3}}})) == Values{20, 70, 120});
  CHECK(run("Resize", {x}, {{"mode", "cubic"}, {"sizes", Ints{0, 4}}}).data.empty());
}

TEST_CASE("A NaN reaches only the outputs that give it weight") {
  const auto nans = [](const Values& values) {
    std::string marks;
    for (const double value : values) marks += std::isnan(value) ? 'N' : '.';
    return marks;
  };
  CHECK(nans(resize({1, 2, NAN, 4, 5},
                    {{"mode", "cubic"}, {"sizes", Ints{9}}, {kCoordinates, "align_corners"}})) ==
        ".N.NNN.N.");
  CHECK(nans(linear({1, 1, 1, 1, NAN, 1, 1, 1, 1}, {{"sizes", Ints{3}}, {"antialias", 1}})) == ".N.");
  const HostTensor rows = tensor_of(kFloat, {2, 2}, {NAN, 1, 2, 3});
  CHECK(nans(values_of(run("Resize", {rows}, {{"mode", "cubic"}, {"sizes", Ints{2, 3}}}))) == "NNN...");
}

TEST_CASE("Sampling reaches past 2^32 elements") {
  const Request request{"Transpose", {{DType::uint64, {70001, 70003}}}};
  const std::vector<reference::Source> own_index{[](std::uint64_t index) { return index; }};
  const std::vector<std::uint64_t> indices{std::uint64_t{70002} * 70001 + 69999};
  CHECK(reference::sample(request, own_index, indices).bits(0) == std::uint64_t{69999} * 70003 + 70002);
}

TEST_CASE("Runs of 16-bit floats convert as single elements do") {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    Values values;
    for (std::uint64_t bits = 0; bits < 0xffff; ++bits) {
      const double tie = (decode(dtype, bits) + decode(dtype, bits + 1)) / 2;
      values.insert(values.end(),
                    {decode(dtype, bits), tie, std::nextafter(tie, 0), decode(dtype, bits) * 1.0005});
    }
    HostTensor fast({dtype, {std::ssize(values)}});
    reference::encode_run(dtype, values, fast.data.data());
    CHECK((fast.data == tensor_of(dtype, fast.spec.shape, values).data));
  }
}
