// What random data and a tolerance cannot see, and paths that only large or lopsided problems take.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <limits>

#include "core/dtype.hpp"
#include "kernels/placed_run.hpp"

namespace wgops::test {
namespace {

using enum DType;

Request resize(const TensorSpec& x, const Ints& sizes, const std::string& mode, std::int64_t antialias) {
  return {"Resize", {x}, {{"sizes", sizes}, {"mode", mode}, {"antialias", antialias}}};
}

void check_run(const Device& gpu, const cases::Case& test, const Layout& layout = {}) {
  const std::string fault = run_placed(gpu, test, layout);
  INFO(fault);
  CHECK(fault.empty());
}

}  // namespace

TEST_CASE("every 16-bit float plus a fraction of its last place is rounded once, to nearest even") {
  const DType dtype = GENERATE(float16, bfloat16);
  // With limits, the device's rounding is tried in the shader, and otherwise when the device is opened.
  const auto [native, limited] = GENERATE(table<std::int64_t, bool>({{0, false}, {1, false}, {1, true}}));
  const Device gpu({.limits = limited ? std::optional(Limits{}) : std::nullopt});
  const TensorSpec spec{dtype, {1, 3L * 65536, 1}};
  HostTensor x(spec);
  HostTensor skip(spec);
  for (std::uint64_t i = 0; i < spec.elements(); ++i) {
    // A subnormal bfloat16 is a subnormal float32, which WGSL may flush.
    const std::uint64_t magnitude = dtype == bfloat16 && (i & 0x7fff) < 0x0600 ? 0x0600 : i & 0x7fff;
    const std::uint64_t quarters = 1 + i / 65536;
    const double last_place = decode(dtype, magnitude) - decode(dtype, magnitude == 0 ? 0 : magnitude - 1);
    x.set_bits(i, magnitude | (i & 0x8000));
    skip.set_bits(i, encode(dtype, last_place * static_cast<double>(quarters) / 4));
  }
  cases::Case test = cases::make_case("ties", {"BiasAdd", {spec, {dtype, {1}}, spec}});
  test.inputs = {cases::listed(x), cases::listed(HostTensor({dtype, {1}})), cases::listed(skip)};
  test.outputs[0] = {.tolerance = 0, .relative_tolerance = 0, .allow_nan = true};
  test.kernel.tunables["NATIVE_HALF"] = native;
  CAPTURE(dtype_name(dtype), native, limited);
  check_run(gpu, test);
}

TEST_CASE("a NaN or an infinity reaches only the outputs whose filter covers it") {
  const Device gpu;
  const DType dtype = GENERATE(float32, float16);
  const std::string variant = GENERATE("resample_march", "resample_tile", "resample_gather");
  const auto [sizes, mode, antialias] = GENERATE(table<Ints, std::string, std::int64_t>(
      {{{2, 111, 77}, "linear", 0}, {{2, 111, 77}, "cubic", 0}, {{2, 11, 13}, "linear", 1}}));
  const TensorSpec spec{dtype, {2, 37, 53}};
  cases::Case test = cases::make_case("specials", resize(spec, sizes, mode, antialias));
  HostTensor x = cases::make_inputs(test)[0];
  x.set_bits(5 * 53 + 52, encode(dtype, std::numeric_limits<double>::quiet_NaN()));
  x.set_bits(37 * 53 + 20 * 53, encode(dtype, std::numeric_limits<double>::infinity()));
  x.set_bits(25 * 53 + 25, encode(dtype, -std::numeric_limits<double>::infinity()));
  test.inputs = {cases::listed(x)};
  test.outputs[0] = {.tolerance = 0.01, .allow_nan = true};
  test.kernel.variant = variant;
  CAPTURE(dtype_name(dtype), variant, sizes, mode);
  check_run(gpu, test);
}

TEST_CASE("passed words join at the ends of pixels, rows, strips and workgroups") {
  const Device gpu;
  // Whole pixels, then runs whose last starts 1, 2, 3 and more bytes early.
  const auto [dtype, channels] = GENERATE(table<DType, std::int64_t>({{uint8, 1},
                                                                      {uint8, 3},
                                                                      {float16, 1},
                                                                      {uint8, 15},
                                                                      {float16, 7},
                                                                      {uint8, 13},
                                                                      {uint8, 17},
                                                                      {float32, 5}}));
  const std::int64_t width = GENERATE(9, 67);
  cases::Case test =
      cases::make_case("seams", resize({dtype, {3, 7, 23, channels}}, {3, 13, width, channels}, "linear", 0));
  if (dtype != uint8) {
    HostTensor x = cases::make_inputs(test)[0];
    x.set_bits(3L * 23 * channels - 1, encode(dtype, std::numeric_limits<double>::quiet_NaN()));
    test.inputs = {cases::listed(x)};
    test.outputs[0].allow_nan = true;
  }
  test.kernel = {"resample_march",
                 {{"PASS_WORDS", 1}, {"ROW_BYTES", 8}, {"STRIP_ROWS", 4}, {"WORKGROUP_SIZE", 5}}};
  CAPTURE(dtype_name(dtype), channels, width);
  check_run(gpu, test, {.offset = 4});
}

TEST_CASE("large and lopsided problems agree with the reference") {
  const Device gpu;
  const Request request = GENERATE(
      // Repeats far enough apart to be taken in turns.
      Request{"Tile", {{uint8, {2, 4200011}}}, {{"repeats", Ints{1, 3}}}},
      // More taps than one invocation may loop over.
      resize({uint8, {3, 30011}}, {3, 2}, "cubic", 1), resize({float32, {9001, 5}}, {1, 9}, "linear", 1));
  const bool prepared = GENERATE(false, true);
  CAPTURE(request.op, request.inputs[0].shape, prepared);
  check_run(gpu, cases::make_case("large", request), {.prepared = prepared});
}

}  // namespace wgops::test
