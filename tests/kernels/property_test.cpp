// Random problems in random layouts, through every variant that applies. WGOPS_ROUNDS sets the number of
// problems for each operator, and WGOPS_SEED picks other ones.
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <map>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "harness/test.hpp"
#include "kernels/bounds_check.hpp"
#include "kernels/edge_values.hpp"
#include "kernels/placed_run.hpp"
#include "kernels/random_request.hpp"
#include "ops/operator.hpp"
#include "runtime/hooks.hpp"

namespace wgops::test {
namespace {

constexpr std::int64_t kExtraRounds = 400;

/// Counts a variant's runs, and gives each tunable its values in turn.
class Coverage {
 public:
  explicit Coverage(const kernels::Variant& variant) : variant_(&variant) {}

  /// Once all are covered, values are drawn, and every other run leaves the planner's own values.
  KernelChoice next(const Limits& limits, Random& random) const {
    KernelChoice choice{variant_->name};
    if (done() && random.one_in(2)) return choice;
    for (const kernels::Tunable& tunable : variant_->tunables) {
      const std::int64_t turn = done() ? random.between(0, 59) : runs_;
      choice.tunables[tunable.name] = tunable.values[turn % tunable.values.size()];
    }
    std::int64_t& threads = choice.tunables["WORKGROUP_SIZE"];
    if (done() && (threads > limits.max_workgroup_size || random.one_in(8))) threads = random.between(1, 200);
    return choice;
  }

  void count() { ++runs_; }
  bool done() const {
    return std::ranges::all_of(variant_->tunables,
                               [&](const auto& tunable) { return runs_ >= std::ssize(tunable.values); });
  }

 private:
  const kernels::Variant* variant_;
  std::int64_t runs_ = 0;
};

Layout random_layout(Random& random) {
  return {.offset = random.pick<std::uint64_t>({0, 0, 0, 4, 8, 16, 268}),
          .arena = random.one_in(6),
          .pitch = random.pick<std::int64_t>({0, 0, 0, 0, 0, 1, 16}),
          .pitched_axis = random.pick<std::size_t>({0, 1, 1, 2}),
          .prepared = random.one_in(2),
          .checks_bounds = random.one_in(3)};
}

void check_operator(std::string_view name) {
  const std::vector<Device> devices{
      Device(), Device({.limits = Limits{}, .optional_features = false}),
      Device({.limits = Limits{.max_binding_bytes = 2048, .max_workgroups = 24}})};
  std::map<std::string_view, Coverage> coverage;
  for (const std::string_view variant : ops::get_operator(name).variants) {
    coverage.emplace(variant, *kernels::find_variant(variant));
  }
  const auto unreached = [&] {
    return std::ranges::find_if(coverage, [](const auto& c) { return !c.second.done(); });
  };

  const std::int64_t rounds = setting("WGOPS_ROUNDS", 24);
  const std::int64_t seed = setting("WGOPS_SEED", 1);
  for (std::int64_t round = 0;
       round < rounds || (unreached() != coverage.end() && round < rounds + kExtraRounds); ++round) {
    Random random(seed * 1000003 + round);
    const std::size_t device = random.pick({0, 0, 1, 2});
    const Device& gpu = devices[device];
    const Request request =
        random_request(name, random, device == 2 ? 4000 : random.pick({2000, 60000, 200000}));
    cases::Case test = cases::make_case(fmt::format("seed_{}_round_{}", seed, round), request, round);
    if (is_integer(request.inputs[0].dtype) && random.one_in(2))
      test.inputs[0] = edge_fill(request.inputs[0].dtype, random);
    const std::vector<HostTensor> inputs = cases::make_inputs(test);
    const HostTensor expected = cases::expected_outputs(test, inputs)[0];
    const Layout layout = random_layout(random);

    for (auto& [variant, covered] : coverage) {
      if (round >= rounds && covered.done()) continue;
      test.kernel = covered.next(gpu.info().limits, random);
      INFO(fmt::format("{}, bindings of {} bytes\n{}", to_string(layout), gpu.info().limits.max_binding_bytes,
                       cases::to_case_file({&test, 1})));
      try {
        const std::string fault = run_placed(gpu, test, inputs, expected, layout);
        CHECKED_ELSE(fault.empty()) FAIL_CHECK(fault);
        if (!expected.data.empty()) covered.count();
      } catch (const Unsupported& error) {
        const std::string_view message = error.what();
        INFO(message);
        REQUIRE((message.find("does not apply") != message.npos ||
                 message.find("WORKGROUP_SIZE") != message.npos));
      }
    }
  }
  if (const auto missed = unreached(); missed != coverage.end())
    FAIL("not reached at every value: " << missed->first);
}

}  // namespace

TEST_CASE("random Transposes agree with the reference") { check_operator("Transpose"); }
TEST_CASE("random Tiles agree with the reference") { check_operator("Tile"); }
TEST_CASE("random Wheres agree with the reference") { check_operator("Where"); }
TEST_CASE("random BiasAdds agree with the reference") { check_operator("BiasAdd"); }
TEST_CASE("random Resizes agree with the reference") { check_operator("Resize"); }

TEST_CASE("random problems agree with the reference where a tensor lies in several buffers") {
  const Device gpu;
  runtime::set_segment_bytes(gpu, 16384);
  for (const std::string_view op : {"Transpose", "Tile", "Where", "BiasAdd", "Resize"}) {
    std::int64_t round = 0;
    for (std::int64_t left = setting("WGOPS_ROUNDS", 24) / 6; left > 0; ++round) {
      Random random(setting("WGOPS_SEED", 1) * 1000003 + round);
      const cases::Case test = cases::make_case("seams", random_request(op, random, 40000), round);
      if (std::max(test.request.inputs.back().bytes(), test.request.outputs[0].bytes()) <= 16384) continue;
      const harness::Outcome outcome = harness::test_case(gpu, test, {.unprepared = true});
      INFO(cases::to_case_file({&test, 1}));
      CHECKED_ELSE(outcome.passed()) FAIL_CHECK(outcome.message);
      --left;
    }
  }
}

TEST_CASE("the check of bounds finds an index past a binding or past workgroup memory") {
  const Device gpu;
  const kernels::Dispatch dispatch{.parameters = {0, 0, 0, 0}, .bindings = {{.size = 32, .writable = true}}};
  const auto fault_of = [&](const std::string& statement) {
    return stray_access(gpu, dispatch,
                        "@group(0) @binding(1) var<storage, read_write> data: array<u32>;\n"
                        "var<workgroup> rows: array<array<u32, 3>, 8>;\n"
                        "@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {" +
                            statement + "}");
  };
  CHECK(fault_of("data[i] = rows[data[i]][2];").empty());
  CHECK(fault_of("data[i] = rows[data[i + 1u]][2];") == "data[8] is past its length of 8");
  CHECK(fault_of("data[i] = rows[i][data[i] + 3u];") == "rows[3] is past its length of 3");
  CHECK(fault_of("if i == 7u { data[i + 2u] = 1u; return; } data[i] = 0u;") ==
        "data[9] is past its length of 8");
}

TEST_CASE("every variant belongs to an operator, so the random tests reach it") {
  for (const kernels::Variant& variant : kernels::all_variants()) {
    INFO(variant.name);
    CHECK(std::ranges::any_of(ops::all_operators(), [&](const ops::Operator* op) {
      return std::ranges::count(op->variants, variant.name) > 0;
    }));
  }
}

}  // namespace wgops::test
