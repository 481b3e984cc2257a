#include "harness/test.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/checker.hpp"
#include "harness/stray_node.hpp"
#include "runtime/hooks.hpp"

namespace wgops::harness {
namespace {

std::optional<std::string> check_layout(const Device& device, const cases::Case& test,
                                        const runtime::Callee& callee, const Workload& workload,
                                        const TestSettings& settings, const Layout& layout,
                                        Outcome& outcome) {
  const Request& request = test.request;
  Noise unused;
  const Checker checker(device, request, workload, unused, layout);
  const CallOptions options{.outputs = checker.outputs(), .kernel = kernel_for(test, settings.kernel)};
  const Prepared call =
      runtime::prepare(device, callee, checker.inputs(), request.attributes, options,
                       settings.unprepared ? runtime::Shaders::general : runtime::Shaders::specialised);
  outcome.variant = callee.is_segmented() ? kSegmentedVariant : runtime::plan_of(call).main_stage().variant;
  std::optional<std::string> fault = checker.check(workload.outputs, [&] {
    if (settings.unprepared) {
      runtime::call(device, callee, checker.inputs(), request.attributes, options);
    } else {
      call.run();
    }
  });
  if (test.own_inputs || test.max_error) outcome.error = checker.error(workload.outputs);
  return fault;
}

}  // namespace

std::optional<std::string> check_case(const Device& device, const cases::Case& test, const Workload& workload,
                                      const TestSettings& settings, Outcome& outcome,
                                      const OnProgress& on_progress) {
  const runtime::Callee callee = callee_of(device, test, on_progress);
  std::optional<std::string> fault =
      check_layout(device, test, callee, workload, settings, {settings.offset}, outcome);
  if (fault || !settings.offset) return fault;
  // Guard bytes are padding too, and would hide a kernel that needs some.
  fault = check_layout(device, test, callee, workload, settings, {settings.offset, false}, outcome);
  return fault ? "with the output at the end of its buffer, " + *fault : fault;
}

Outcome test_case(const Device& device, const cases::Case& test, const TestSettings& settings) {
  return attempt(test, [&](Outcome& outcome) {
    return check_case(device, test, make_workload(test, device.info().limits), settings, outcome);
  });
}

std::vector<Outcome> test_cases(const Device& device, std::span<const cases::Case> cases,
                                const TestSettings& settings, Console& console) {
  WorkloadQueue workloads(cases, device.info().limits, {}, true);
  std::vector<Outcome> outcomes;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    console.progress(i, cases.size(), cases[i].name);
    outcomes.push_back(attempt(cases[i], [&](Outcome& outcome) {
      const cases::Case& test = cases[i];
      const Workload workload = workloads.take(i);
      const OnProgress on_progress = console.model_progress(test.name);
      std::optional<std::string> fault = check_case(device, test, workload, settings, outcome, on_progress);
      if (fault && test.network && !test.is_segmented() && test.network->nodes.size() > 1) {
        const std::string stray = find_stray_node(device, test, workload, settings, on_progress);
        if (!stray.empty()) *fault += "; " + stray;
      }
      return fault;
    }));
    if (!outcomes.back().passed()) console.line("FAIL " + outcomes.back().message);
    if (cases.size() == 1 && outcomes[0].passed() && outcomes[0].error)
      console.line(fmt::format("the error is {:.1e} of the largest value", *outcomes[0].error));
  }
  const auto passed = std::ranges::count_if(outcomes, &Outcome::passed);
  console.line(fmt::format("{} passed, {} failed", passed, std::ssize(outcomes) - passed));
  return outcomes;
}

}  // namespace wgops::harness
