// The commands that work on cases: `test`, `bench`, `tune` and `explain`.
#include <algorithm>
#include <filesystem>

#include "commands.hpp"
#include "core/fail.hpp"
#include "harness/html.hpp"
#include "harness/json.hpp"
#include "harness/sweep.hpp"
#include "harness/test.hpp"
#include "ops/operator.hpp"
#include "runtime/hooks.hpp"
#include "runtime/tuning.hpp"
#include "setup.hpp"

namespace wgops::cli {
namespace {

using harness::BenchResult;

constexpr std::size_t kWorstCases = 10;

Device open_for_timing(const Options& options, Console& console, Purpose purpose) {
  Device device = open_device(options, console, purpose);
  const AdapterInfo& adapter = device.info();
  if (std::ranges::count(adapter.features, "timestamp-query") == 0) {
    fail<DeviceError>("timing needs the feature timestamp-query, which {} lacks", adapter.name);
  }
  console.line("device: " + harness::describe(adapter));
  if (adapter.software) console.line("These are no GPU figures.");
  return device;
}

harness::BenchSettings bench_settings(const Options& options) {
  const bool sweep = !options.sweep.empty();
  return {.kernel = forced_kernel(options),
          .unprepared = options.unprepared,
          .sampled = options.sampled || sweep,
          .host_time = !sweep,
          .profile = options.profile};
}

std::vector<cases::Case> cases_to_bench(const Options& options, Console& console) {
  if (options.sweep.empty() && options.paths.empty()) fail("bench needs a PATH, or --sweep OP");
  if (options.sweep.empty()) return load_cases(options, console);
  std::vector<cases::Case> all = harness::sweep_cases(options.sweep, options.seed, options.count);
  std::erase_if(all,
                [&](const cases::Case& test) { return test.name.find(options.filter) == std::string::npos; });
  if (all.empty()) fail("no case of the sweep has '{}' in its name", options.filter);
  return all;
}

/// Failures first, then by rising share. The cases keep step with their results.
void sort_worst_first(std::vector<cases::Case>& all, std::vector<BenchResult>& results) {
  std::ranges::stable_sort(results, {}, &BenchResult::share);
  std::vector<cases::Case> sorted;
  sorted.reserve(all.size());
  for (const BenchResult& result : results) {
    sorted.push_back(*std::ranges::find(all, result.outcome.name, &cases::Case::name));
  }
  all = std::move(sorted);
}

std::string worst_file(const Options& options) {
  if (options.sweep.empty() || !options.worst.empty()) return options.worst;
  return fmt::format("sweep-{}-{}.json", harness::sweep_name(options.sweep), options.seed);
}

/// The adapter's limits, features and tuning where they are wanted and there is one, and otherwise WebGPU's
/// defaults.
void aim_at_device(const Options& options, kernels::Target& target, kernels::Tuning& tuning,
                   Console& console) {
  const bool asked = !options.device.empty() || !options.tuning.empty();
  if (!asked && (options.as_json || options.default_limits || adapters().empty())) {
    if (!options.as_json) console.line("planned for WebGPU's default limits");
    target.limits = held_limits(options, {});
    return;
  }
  const Device device = open_device(options, console, Purpose::running);
  if (!options.as_json) console.line("planned for " + harness::describe(device.info()));
  tuning = runtime::tuning_of(device);
  target.limits = device.info().limits;
  // An exported plan needs no optional feature of the engine that runs it.
  if (!options.as_json) target.features = runtime::target_for(device, {}, {}).features;
}

}  // namespace

Status test(const Options& options, Console& console) {
  if (options.offset.value_or(0) % 4 != 0)
    fail("--offset is {}, but must be a multiple of 4", *options.offset);
  const harness::TestSettings settings{forced_kernel(options), options.unprepared, options.offset};
  const std::vector<cases::Case> all = load_cases(options, console);
  std::optional<io::OutputFile> json = open_report(options.json);
  const Device device = open_device(options, console, Purpose::running);
  console.line("device: " + harness::describe(device.info()));

  const std::vector<harness::Outcome> outcomes = harness::test_cases(device, all, settings, console);
  if (json) finish_report(*json, harness::test_json(device.info(), outcomes));
  return harness::worst_status(outcomes);
}

Status bench(const Options& options, Console& console) {
  const bool sweep = !options.sweep.empty();
  const harness::BenchSettings settings = bench_settings(options);
  std::vector<cases::Case> all = cases_to_bench(options, console);
  std::optional<harness::Baseline> baseline;
  if (!options.baseline.empty()) baseline = harness::read_baseline(options.baseline);
  std::optional<io::OutputFile> json = open_report(options.json);
  std::optional<io::OutputFile> html = open_report(options.html);
  std::optional<io::OutputFile> worst = open_report(worst_file(options));
  const Device device = open_for_timing(options, console, Purpose::timing);
  if (baseline && baseline->device != device.info().name) {
    console.notice(fmt::format("{} was measured on another device, {}", baseline->file, baseline->device));
  }

  harness::Table table(all, console);
  table.print_heading();
  std::vector<BenchResult> results =
      harness::bench_cases(device, all, settings, console, [&](const BenchResult& result) {
        if (!sweep) table.print_row(result);
      });
  if (sweep) {
    sort_worst_first(all, results);
    for (const BenchResult& result : results) table.print_row(result);
    const std::size_t count = std::min(all.size(), kWorstCases);
    finish_report(*worst, cases::to_case_file(std::span(all).first(count)));
    console.line(fmt::format("\nthe worst {} cases are in {}", count, worst_file(options)));
  }
  if (baseline) harness::print_changes(*baseline, results, console);
  table.print_summary(results, sweep);
  if (json) finish_report(*json, harness::bench_json(device.info(), settings, results));
  if (html) finish_report(*html, harness::bench_html(device.info(), settings, results));
  return harness::worst_status(results, &BenchResult::outcome);
}

Status tune(const Options& options, Console& console) {
  const harness::BenchSettings settings = bench_settings(options);
  const std::vector<cases::Case> all = load_cases(options, console);
  const std::string path = options.tuning.empty() ? "wgops-tuning.json" : options.tuning;
  runtime::TuningFile contents;
  if (std::filesystem::is_regular_file(path)) contents = runtime::read_tuning_file(path);
  io::OutputFile file(path);
  std::optional<io::OutputFile> json = open_report(options.json);
  const Device device = open_for_timing(options, console, Purpose::tuning);

  const std::vector<harness::TuneResult> results = harness::tune_cases(device, all, settings, console);
  kernels::Tuning& tuning = contents[device.info().name];
  harness::apply_winners(results, tuning);
  finish_report(file, runtime::to_json(contents));
  if (json) finish_report(*json, harness::tune_json(device.info(), results));
  console.line(fmt::format("\n{} now has {} entries for this adapter", path, tuning.size()));
  for (const auto& [kind, kernel] : tuning)
    console.line(fmt::format("  {}: {}", kind, harness::to_string(kernel)));
  return harness::worst_status(results, &harness::TuneResult::outcome);
}

Status explain(const Options& options, Console& console) {
  kernels::Tuning tuning;
  kernels::Target target{
      .prepared = !options.unprepared, .kernel = forced_kernel(options), .tuning = &tuning};
  const std::vector<cases::Case> all = load_cases(options, console);
  aim_at_device(options, target, tuning, console);

  std::vector<harness::Explanation> explanations;
  for (const cases::Case& test : all) {
    explanations.push_back(harness::explain_case(test, target, options.as_json));
    const harness::Explanation& explanation = explanations.back();
    if (!options.as_json) {
      harness::print_explanation(test, explanation, !options.no_wgsl, console);
    } else if (!explanation.outcome.passed()) {
      console.notice(explanation.outcome.message);
    }
  }
  if (options.as_json) console.line(harness::explain_json(explanations));
  return harness::worst_status(explanations, &harness::Explanation::outcome);
}

}  // namespace wgops::cli
