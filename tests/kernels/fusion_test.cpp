// Random graphs, and every operator alone. WGOPS_ROUNDS and WGOPS_SEED work as in property_test.cpp.
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "graph/plan.hpp"
#include "harness/test.hpp"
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

void check_case(const Device& gpu, const cases::Case& test, const harness::TestSettings& settings) {
  const harness::Outcome outcome = harness::test_case(gpu, test, settings);
  // The operands' places may rule out a variant that would otherwise apply.
  if (outcome.message.find("does not apply") != std::string::npos)
    return check_case(gpu, test, {{"", settings.kernel.tunables}, settings.unprepared, settings.offset});
  INFO(fmt::format("unprepared {}, offset {}, variant '{}', tunables {}, bindings of {} bytes\n{}",
                   settings.unprepared, settings.offset.value_or(0), settings.kernel.variant,
                   settings.kernel.tunables, gpu.info().limits.max_binding_bytes,
                   cases::to_case_file({&test, 1})));
  CHECKED_ELSE(outcome.passed()) FAIL_CHECK(outcome.message);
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
  std::size_t fused_stages = 0;
  std::size_t unfused_stages = 0;
  for (std::int64_t round = 0; round < 2 * setting("WGOPS_ROUNDS", 24); ++round) {
    Random random(setting("WGOPS_SEED", 1) * 1000003 + round);
    const std::size_t device = random.pick({0, 0, 1, 1, 2, 3});
    const cases::Case test = random_graph(random, random.between(2, 8), elements_for(device, random));
    CAPTURE(round, device);
    const Limits& limits = devices[device].info().limits;
    const kernels::Plan plan = make_plan(*test.network, test.request, {.limits = limits});
    harness::TestSettings settings = random_settings(device, random);
    settings.kernel.variant = rarer_variant(plan, random);
    check_case(devices[device], test, settings);
    const KernelChoice unfused{.tunables = {{"FUSE", 0}}};
    check_case(devices[device], test, {unfused, true});
    fused_stages += plan.stages.size();
    unfused_stages +=
        make_plan(*test.network, test.request, {.limits = limits, .kernel = unfused}).stages.size();
  }
  CHECK(3 * fused_stages < 2 * unfused_stages);
}

TEST_CASE("random calls of every operator that reads a tensor agree with the reference") {
  const std::vector<Device> devices = open_devices();
  Random random(setting("WGOPS_SEED", 1));
  for (const ops::Operator* op : ops::all_operators()) {
    if (op->inputs.empty() || op->name() == "BiasAdd") continue;
    const std::int64_t rounds = setting("WGOPS_ROUNDS", 24) / (op->in_place || op->reshapes ? 24 : 4);
    for (std::int64_t left = std::max<std::int64_t>(rounds, 1); left > 0;) {
      const std::size_t device = random.pick({0, 0, 1, 1, 2, 3});
      const std::int64_t elements = elements_for(device, random);
      const TensorSpec x{random_dtype(random), random_shape(random, random.between(1, 4), elements)};
      cases::Case test;
      try {
        test = cases::make_case("random", random_request_on(op->name(), x, random, elements));
      } catch (const Error&) {
        continue;
      }
      if (test.request.outputs[0].elements() > static_cast<std::uint64_t>(8 * elements)) continue;
      harness::TestSettings settings = random_settings(device, random);
      if (!random.one_in(4))
        settings.kernel.variant =
            rarer_variant(ops::make_plan(test.request, {.limits = devices[device].info().limits}), random);
      CAPTURE(device);
      check_case(devices[device], test, settings);
      --left;
    }
  }
}

}  // namespace wgops::test
