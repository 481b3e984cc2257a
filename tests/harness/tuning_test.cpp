// `wgops tune` times forced settings and saves them by kind, so the two must give the same kernel.
#include <set>

#include "cases/load.hpp"
#include "harness/explain.hpp"
#include "host_support.hpp"

using namespace wgops;

namespace {

/// Nothing if the case cannot be planned so.
std::optional<kernels::Plan> plan_with(const cases::Case& test, const KernelChoice& forced,
                                       const kernels::Tuning& tuning = {}) {
  const kernels::Target target{.prepared = true,
                               .kernel = forced,
                               .tuning = &tuning,
                               .features = {.shader_f16 = true, .subgroups = true}};
  harness::Explanation explanation = harness::explain_case(test, target, false);
  return explanation.outcome.passed() ? std::optional(std::move(explanation.plan)) : std::nullopt;
}

bool same_dispatches(const kernels::Plan& a, const kernels::Plan& b) {
  return std::ranges::equal(a.dispatches, b.dispatches, [](const auto& x, const auto& y) {
    return *x.shader_key == *y.shader_key && x.parameters == y.parameters && x.grid_x == y.grid_x;
  });
}

}  // namespace

TEST_CASE("a tunable has the same effect from a tuning as when it is forced") {
  const std::array<std::filesystem::path, 2> folders{WGOPS_CASES_DIR "/variants", WGOPS_CASES_DIR "/test"};
  std::set<std::string> tried;
  for (cases::Case& test : cases::load_cases(folders)) {
    test.kernel = {};
    const std::optional<kernels::Plan> usual = plan_with(test, {});
    if (!usual || usual->stages.size() != 1) continue;
    const kernels::Stage& stage = usual->stages[0];
    for (const std::string& variant : stage.applicable) {
      if (!tried.insert(variant + stage.kind).second) continue;
      for (const auto& [name, values] : kernels::find_variant(variant)->tunables) {
        for (const std::int64_t value : {values.front(), values[values.size() / 2], values.back()}) {
          const KernelChoice choice{variant, {{name, value}}};
          const std::optional<kernels::Plan> forced = plan_with(test, choice);
          CAPTURE(test.where(), variant, name, value);
          // One that does not suit the problem is ignored.
          const kernels::Plan tuned = plan_with(test, {}, {{stage.kind, choice}}).value();
          if (forced) CHECK(same_dispatches(*forced, tuned));
        }
      }
    }
  }
  CHECK(tried.size() > kernels::all_variants().size());
}
