// Random graphs, and every operator alone. WGOPS_ROUNDS and WGOPS_SEED work as in property_test.cpp.
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "aliasing.hpp"
#include "core/fail.hpp"
#include "graph/plan.hpp"
#include "harness/test.hpp"
#include "kernels/bounds_check.hpp"
#include "kernels/map/map.hpp"
#include "kernels/random_call.hpp"
#include "kernels/random_decomposed.hpp"
#include "kernels/random_graph.hpp"
#include "runtime/hooks.hpp"

namespace wgops::test {
namespace {

/// The adapter's own limits, WebGPU's, tiny ones, and tensors in several buffers.
std::vector<Device> open_devices() {
  std::vector<Device> devices{
      Device(), Device({.limits = Limits{}, .optional_features = false}),
      Device({.limits = Limits{.max_binding_bytes = 2048, .max_workgroups = 24, .max_storage_buffers = 4}}),
      Device()};
  runtime::set_segment_bytes(devices.back(), 8192);
  return devices;
}

std::int64_t seed_for(const ops::Operator& op, std::int64_t round) {
  return setting("WGOPS_SEED", 1) * 1000003 + std::accumulate(op.id.begin(), op.id.end(), round * 9973);
}

std::int64_t elements_for(std::size_t device, Random& random) {
  return device >= 2 ? 3000 : random.pick({300, 5000, 20000});
}

harness::TestSettings random_settings(std::size_t device, Random& random) {
  // Each box of a split tensor would get a shader of its own.
  harness::TestSettings settings{.unprepared = device >= 2 || random.one_in(2)};
  // Nobody can make a view into segments, so no 8-byte element ever lies across a seam.
  if (random.one_in(3)) settings.offset = device == 3 ? 264 : random.pick({4, 8, 268});
  if (random.one_in(3)) settings.kernel.tunables["CHUNK_BYTES"] = random.pick({4, 8, 16});
  return settings;
}

kernels::Plan plan_for(const Device& gpu, const cases::Case& test,
                       const harness::TestSettings& settings = {}) {
  return graph::make_plan(
      test.network.get(), test.request,
      {.limits = gpu.info().limits, .prepared = !settings.unprepared, .kernel = settings.kernel});
}

void check_case(const Device& gpu, const cases::Case& test, const harness::TestSettings& settings) {
  const harness::Outcome outcome = harness::test_case(gpu, test, settings);
  // The operands' places, or the passes at load, may rule out a variant that would otherwise apply.
  if (outcome.message.find(fmt::format("variant {} does not apply", settings.kernel.variant)) !=
      std::string::npos)
    return check_case(gpu, test, {{"", settings.kernel.tunables}, settings.unprepared, settings.offset});
  CHECKED_ELSE(outcome.passed())
  FAIL_CHECK(fmt::format("{}\nunprepared {}, offset {}, variant '{}', tunables {}, bindings of {} bytes\n{}",
                         outcome.message, settings.unprepared, settings.offset.value_or(0),
                         settings.kernel.variant, settings.kernel.tunables,
                         gpu.info().limits.max_binding_bytes, cases::to_case_file({&test, 1})));
}

void check_bounds(const cases::Case& test, const kernels::Plan& plan) {
  const std::string fault = stray_access(plan);
  CHECKED_ELSE(fault.empty()) FAIL_CHECK(fault << '\n' << cases::to_case_file({&test, 1}));
}

/// A variant that applies to some kernel of the case, other than the one that small problems get.
std::string rarer_variant(const kernels::Plan& plan, Random& random) {
  std::vector<std::string> variants;
  for (const kernels::Stage& stage : plan.stages) {
    for (const std::string& variant : stage.applicable) {
      if (variant != stage.variant)
        variants.insert(variants.end(), stage.kind.ends_with("fused") ? 8 : 1, variant);
    }
  }
  return variants.empty() ? "" : variants[random.between(0, std::ssize(variants) - 1)];
}

}  // namespace

TEST_CASE("random graphs agree with the reference, fused and unfused") {
  const std::vector<Device> devices = open_devices();
  for (std::int64_t round = 0; round < 2 * setting("WGOPS_ROUNDS", 24); ++round) {
    Random random(setting("WGOPS_SEED", 1) * 1000003 + round);
    std::size_t device = random.pick({0, 0, 1, 1, 2, 3});
    const cases::Case test = random_graph(random, random.between(2, 8), elements_for(device, random));
    if (device >= 2 && !fits_bindings(test, 2048)) device = 1;
    CAPTURE(round, device);
    const kernels::Plan plan = plan_for(devices[device], test);
    harness::TestSettings settings = random_settings(device, random);
    settings.kernel.variant = rarer_variant(plan, random);
    check_case(devices[device], test, settings);
    const KernelChoice unfused{.tunables = {{"FUSE", 0}}};
    check_case(devices[device], test, {unfused, true});
    if (round % 4 == 0) check_bounds(test, plan);
  }
}

TEST_CASE("fusion saves a third of the kernels of random graphs, and aliases no binding") {
  std::size_t fused_stages = 0;
  std::size_t unfused_stages = 0;
  for (std::int64_t round = 0; round < 500; ++round) {
    Random random(setting("WGOPS_SEED", 1) * 1000003 + round);
    const cases::Case test = random_graph(random, random.between(2, 8), 5000);
    const kernels::Plan plan = graph::make_plan(test.network.get(), test.request, {});
    CHECK_FALSE(testing::has_aliased_bindings(plan));
    // Each long sum takes a kernel either way.
    if (test.has_sums()) continue;
    fused_stages += plan.stages.size();
    unfused_stages +=
        graph::make_plan(test.network.get(), test.request, {.kernel = {.tunables = {{"FUSE", 0}}}})
            .stages.size();
  }
  CHECK(3 * fused_stages < 2 * unfused_stages);
}

TEST_CASE("random graphs on large tensors agree with the reference, with no variant forced") {
  const Device gpu;
  for (std::int64_t round = 0; round < setting("WGOPS_ROUNDS", 24) / 3; ++round) {
    Random random(setting("WGOPS_SEED", 1) * 1000033 + round);
    CAPTURE(round);
    check_case(gpu, random_graph(random, random.between(2, 5), 2 * kernels::kSmallOutputBytes), {});
  }
}

TEST_CASE("random calls of every operator agree with the reference, plain, and baked with constants") {
  const std::vector<Device> devices = open_devices();
  for (const ops::Operator* op : callable_operators()) {
    // Long sums have random tests of their own.
    const bool briefly = op->in_place || op->reshapes || reference::has_sums(op->id);
    const std::int64_t rounds = setting("WGOPS_ROUNDS", 24) / (briefly ? 12 : 4);
    for (std::int64_t round = 0; round < rounds; ++round) {
      Random random(seed_for(*op, round));
      const bool baked = round % 2 == 1;
      std::size_t device = baked ? random.between(0, 1) : random.pick({0, 1, 2, 3});
      CAPTURE(op->name(), round);
      const cases::Case test = random_call(op->name(), random, elements_for(device, random), baked);
      if (device >= 2 && !fits_bindings(test, 2048)) device = 1;
      const Device& gpu = devices[device];
      harness::TestSettings settings = random_settings(device, random);
      settings.unprepared = !baked;
      if (baked || random.one_in(2))
        settings.kernel.variant = rarer_variant(plan_for(gpu, test, settings), random);
      CAPTURE(device);
      check_case(gpu, test, settings);
      // Once for each operator: the seed picks the plain round or the baked one.
      if (!op->in_place && round == seed_for(*op, 0) % 2) check_bounds(test, plan_for(gpu, test, settings));
    }
  }
}

TEST_CASE("every operator with a kernel reads broadcast and reversed views") {
  const Device gpu;
  for (const ops::Operator* op : callable_operators()) {
    for (std::int64_t round = 0; op->has_kernel && round < setting("WGOPS_ROUNDS", 24) / 24; ++round) {
      Random random(seed_for(*op, round));
      CAPTURE(op->name(), round);
      const cases::Case test = random_call_on_views(op->name(), random, random.pick({300, 5000}));
      harness::TestSettings settings{.unprepared = random.one_in(2)};
      if (random.one_in(2)) settings.kernel.variant = rarer_variant(plan_for(gpu, test, settings), random);
      check_case(gpu, test, settings);
    }
  }
}

// Run by name, for web/tests/random.test.js: it writes case files into the folder WGOPS_RANDOM_CASES.
TEST_CASE("write a sample of the random problems", "[.]") {
  const char* folder = std::getenv("WGOPS_RANDOM_CASES");
  REQUIRE(folder != nullptr);
  std::filesystem::create_directories(folder);
  Random random(setting("WGOPS_SEED", 1));
  for (std::int64_t round = 0; round < setting("WGOPS_ROUNDS", 24); ++round) {
    const std::string_view op =
        callable_operators()[random.between(0, std::ssize(callable_operators()) - 1)]->name();
    cases::Case test = round % 2 == 0 ? random_call(op, random, 2000, true)
                                      : random_graph(random, random.between(2, 6), 2000);
    test.kernel.variant = rarer_variant(graph::make_plan(test.network.get(), test.request, {}), random);
    std::ofstream file(std::filesystem::path(folder) / fmt::format("round_{}.json", round));
    REQUIRE(file << cases::to_case_file({&test, 1}));
  }
}

}  // namespace wgops::test
