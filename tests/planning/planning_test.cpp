#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_exception.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <wgops/error.hpp>

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "kernels/view.hpp"
#include "ops/operator.hpp"

namespace wgops {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::MessageMatches;
using enum DType;
using kernels::SlotKind;

constexpr Limits kLarge{.max_buffer_bytes = std::uint64_t{1} << 40,
                        .max_binding_bytes = (1U << 31) - 1,
                        .binding_alignment = 32,
                        .max_workgroup_bytes = 49152,
                        .max_workgroup_size = 1024};

kernels::Plan prepared(const Request& request, const Limits& limits = {}) {
  return ops::make_plan(request, {.limits = limits, .prepared = true});
}

Request transpose(DType dtype, const Shape& shape, const Ints& perm) {
  return {"Transpose", {{dtype, shape}}, {{"perm", perm}}};
}

Request resize(DType dtype, const Shape& shape, const Ints& sizes, const std::string& mode,
               std::int64_t antialias = 0) {
  return {"Resize", {{dtype, shape}}, {{"sizes", sizes}, {"mode", mode}, {"antialias", antialias}}};
}

template <class E = InvalidArgument>
void refused(const Request& request, const std::string& words, const kernels::Target& target = {}) {
  CHECK_THROWS_MATCHES(ops::make_plan(request, target), E,
                       MessageMatches(ContainsSubstring(request.op) && ContainsSubstring(words)));
}

}  // namespace

TEST_CASE("simplifying drops unit axes and merges what is contiguous in every view") {
  Shape shape{2, 1, 3, 4};
  std::array views{kernels::View{.strides = {48, 7, 16, 4}}, kernels::View{.strides = {0, 0, 16, 4}}};
  simplify(shape, views);
  CHECK(shape == Shape{2, 12});
  CHECK(views[0].strides == Ints{48, 4});
  CHECK(views[1].strides == Ints{0, 4});
}

TEST_CASE("the plan depends on the simplified problem, not on how it is written") {
  const kernels::Plan plain = prepared(transpose(float16, {6, 35, 1024}, {0, 2, 1}));
  const kernels::Plan padded = prepared(transpose(uint16, {2, 3, 1, 5, 7, 32, 32}, {0, 1, 5, 6, 3, 2, 4}));
  REQUIRE(plain.dispatches.size() == 1);
  CHECK(*plain.dispatches[0].shader_key == *padded.dispatches[0].shader_key);
}

TEST_CASE("each kind of large problem gets its own kernel in one dispatch") {
  const auto [request, variant] = GENERATE(table<Request, std::string>({
      {transpose(uint8, {2048, 1024}, {1, 0}), "permute_blocks"},
      {transpose(float32, {2047, 1021}, {1, 0}), "permute_tile"},
      {transpose(float32, {4, 50, 160, 128}, {3, 2, 1, 0}), "permute_tile"},
      {transpose(float32, {8, 50, 160, 128}, {3, 2, 1, 0}), "permute_blocks"},
      {transpose(float16, {4, 500, 12, 128}, {0, 2, 1, 3}), "map_runs"},
      {{"Tile", {{uint8, {100001, 3}}}, {{"repeats", Ints{1, 7}}}}, "map_runs"},
      {resize(uint8, {1, 721, 1283, 3}, {1, 100, 177, 3}, "cubic", 1), "resample_march"},
      {resize(float32, {1, 40, 40, 256}, {1, 80, 80, 256}, "linear"), "resample_channels"},
      {resize(float32, {8, 512, 14, 14}, {8, 512, 7, 7}, "linear"), "resample_gather"},
      {resize(float32, {8, 512, 7, 7}, {8, 512, 14, 14}, "linear"), "resample_tile"},
      {resize(uint8, {300, 500, 3}, {400, 500, 4}, "linear"), "resample_gather"},
  }));
  const kernels::Plan plan = prepared(request);
  CHECK(plan.main_stage().variant == variant);
  CHECK(plan.dispatches.size() == 1);
  CHECK(plan.scratch_bytes == 0);
}

TEST_CASE("long filters on three axes go through scratch, so their costs add") {
  const kernels::Plan plan = prepared(resize(float32, {200, 200, 200}, {9, 9, 9}, "cubic", 1));
  CHECK(plan.main_stage().variant == "resample_passes");
  CHECK(plan.scratch_bytes <= 2 * TensorSpec{float32, {9, 200, 200}}.bytes());
}

TEST_CASE("no channel count leaves a Resize's workgroups next to nothing to write") {
  const std::string mode = GENERATE("linear", "cubic");
  for (std::int64_t channels = 1; channels <= 200; ++channels) {
    const kernels::Plan plan =
        prepared(resize(float32, {8, 27, 41, channels}, {8, 76, 189, channels}, mode), kLarge);
    const std::int64_t bytes = channels * 4 * 8 * 76 * 189;
    CAPTURE(mode, channels, plan.main_stage().variant);
    CHECK(bytes / plan.dispatches[0].grid_x / plan.dispatches[0].grid_y >= 512);
  }
}

TEST_CASE("200 sequence lengths need at most 8 shaders when unprepared") {
  const DType dtype = GENERATE(float16, float32, uint8);
  const std::int64_t batch = GENERATE(1, 8);
  const auto [first, step] = GENERATE(table<std::int64_t, std::int64_t>({{1, 1}, {100, 7}, {16, 16}}));
  const int form = GENERATE(0, 1, 2, 3);
  std::set<std::string> keys;
  for (std::int64_t length = first; length < first + 200 * step; length += step) {
    const TensorSpec scores{dtype, {batch, 12, length, length}};
    const std::array requests{transpose(dtype, {batch, length, 12, 64}, {0, 2, 1, 3}),
                              transpose(dtype, {batch, length, 12, 64}, {0, 2, 3, 1}),
                              Request{"Where", {{boolean, {1, 1, length, length}}, scores, {dtype, {}}}},
                              Request{"Where", {{boolean, {batch, 1, 1, length}}, scores, {dtype, {}}}}};
    if (scores.bytes() > (1U << 30)) break;
    for (const kernels::Dispatch& dispatch :
         ops::make_plan(requests.at(form), {.limits = kLarge}).dispatches) {
      keys.insert(*dispatch.shader_key);
    }
  }
  CAPTURE(dtype_name(dtype), batch, first, form);
  CHECK(keys.size() <= 8);
}

TEST_CASE("a tensor past 2^32 elements is cut into few boxes within the limits") {
  const Request request = GENERATE(
      transpose(uint8, {70001, 71999}, {1, 0}), transpose(uint8, {1709, 1711, 1723}, {2, 1, 0}),
      Request{"Tile", {{uint8, {50021, 33331}}}, {{"repeats", Ints{1, 3}}}},
      Request{"Where", {{boolean, {70001, 1}}, {uint8, {70001, 71999}}, {uint8, {71999}}}},
      Request{"BiasAdd", {{float16, {1, 2500001, 1001}}, {float16, {1001}}, {float16, {1, 2500001, 1001}}}},
      resize(uint8, {1, 41000, 41001, 3}, {1, 20011, 20021, 3}, "linear", 1));
  const kernels::Plan plan = prepared(request, kLarge);
  CHECK(plan.dispatches.size() > 1);
  CHECK(plan.dispatches.size() <= 32);
  for (const kernels::Dispatch& dispatch : plan.dispatches) {
    CHECK(std::max(dispatch.grid_x, dispatch.grid_y) <= kLarge.max_workgroups);
    for (const kernels::Binding& binding : dispatch.bindings) {
      CHECK(binding.size <= kLarge.max_binding_bytes);
      CHECK(binding.offset % kLarge.binding_alignment == 0);
    }
  }
}

TEST_CASE("writable bindings of one buffer never overlap") {
  const std::uint64_t gap = GENERATE(400, 1024);
  const kernels::Target target{.inputs = {{0, gap, 4096}}, .outputs = {{0, 0, 4096}}};
  const kernels::Plan plan = ops::make_plan(transpose(float32, {10, 10}, {1, 0}), target);
  const std::vector<kernels::Binding>& bindings = plan.dispatches.back().bindings;
  if (gap == 400) {
    CHECK(bindings[0].slot.kind == SlotKind::scratch);
  } else {
    CHECK(plan.scratch_bytes == 0);
    CHECK(bindings[0].writable);
    CHECK(bindings[0].offset >= bindings[1].offset + bindings[1].size);
  }
}

TEST_CASE("an empty output needs no dispatch") {
  CHECK(prepared({"Tile", {{int64, {3, 2}}}, {{"repeats", Ints{0, 5}}}}).dispatches.empty());
}

TEST_CASE("a tuning applies to its kind, and a stale one is ignored") {
  const Request request = transpose(float32, {2048, 1024}, {1, 0});
  const std::string kind = prepared(request).main_stage().kind;
  kernels::Tuning tuning{{kind, {"permute_tile"}}};
  CHECK(ops::make_plan(request, {.tuning = &tuning}).main_stage().variant == "permute_tile");
  tuning[kind] = {"permute_tile", {{"GONE", 1}}};
  CHECK(ops::make_plan(request, {.tuning = &tuning}).main_stage().variant == "permute_blocks");
}

TEST_CASE("an invalid request is refused with the operator, the operand and the value") {
  const TensorSpec x{float32, {2, 3}};
  refused(transpose(float32, {2, 3}, {1, 1}), "perm [1, 1] names axis 1 twice");
  refused({"Conv", {{float32, {1, 1, 5, 2}}, {float32, {1, 1, 3, 3}}}}, "longer than axis 3 of X");
  refused(transpose(float32, {2, 3}, {0, 2}), "perm [0, 2] holds 2");
  refused(transpose(float32, {2, -3}, {0, 1}), "x: shape [2, -3]");
  refused({"Transpose", {x}, {{"prem", Ints{1, 0}}}}, "unknown attribute prem = [1, 0]");
  refused({"Transpose", {x}, {{"perm", "10"}}}, "perm is \"10\"");
  refused({"Transpose", {x}, {}, {x}}, "y is declared as float32[2, 3]");
  refused({"Tile", {x}, {{"repeats", Ints{2, -1}}}}, "negative count -1");
  refused({"Tile", {x}, {{"repeats", Ints{2}}}}, "repeats [2] must have 2 values");
  refused({"Tile", {x}, {{"repeats", Ints{2, std::numeric_limits<std::int64_t>::max()}}}}, "overflows");
  refused({"Where", {{boolean, {2}}, x, x}}, "condition [2], x [2, 3] and y [2, 3] do not broadcast");
  refused({"Where", {x, x, x}}, "condition is float32");
  refused({"Where", {x}}, "got 1 inputs");
  refused({"BiasAdd", {x, {float32, {2}}, x}}, "bias is float32[2]");
  for (const double scale : {0.0, -1.0, std::numeric_limits<double>::quiet_NaN()}) {
    refused({"Resize", {x}, {{"scales", Floats{1, scale}}}}, "a scale must be positive");
  }
  refused({"Resize", {x}}, "give scales or sizes");
  refused(resize(float32, {2, 3}, {4, 4}, "bilinear"), "mode is \"bilinear\"");
  refused(resize(float32, {2, 3}, {4, 4}, "nearest", 1), "antialias");
  refused(resize(float32, {0, 3}, {4, 4}, "linear"), "no element");
  refused(transpose(float32, {2, 2}, {1, 0}), "overlaps the output",
          {.inputs = {{0, 0, 16}}, .outputs = {{0, 0, 16}}});
}

TEST_CASE("a request past a limit is refused with both sizes") {
  refused<Unsupported>(transpose(uint8, {20000, 20000}, {1, 0}),
                       "400000000 bytes, but the device's largest buffer has 268435456");
  refused<Unsupported>({"Tile", {{uint8, {1024}}}, {{"repeats", Ints{1 << 30}}}}, "repeats [1073741824]",
                       {.limits = kLarge});
  refused<Unsupported>({"Transpose", {{uint8, Shape(33, 1)}}}, "rank 33");
  refused<Unsupported>({"Transpose", {{uint8, Shape(4, std::int64_t{1} << 32)}}}, "past the limit");
  refused<Unsupported>(resize(int32, {2, 3}, {4, 4}, "linear"), "x is int32");
  refused<Unsupported>(resize(uint8, {2}, {100000000}, "nearest"), "taps");
}

}  // namespace wgops
