#include "harness/bench.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/attributes.hpp"
#include "harness/checker.hpp"
#include "harness/flops.hpp"
#include "runtime/segmented.hpp"

namespace wgops::harness {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kHostCalls = 1000;
/// Of GPU time, for one case's host timing. Slow cases get fewer calls.
constexpr double kHostBudgetMicroseconds = 100'000;

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

/// Whether the request gives its outputs without being told, as a Resize with no sizes does not.
bool infers_outputs(Request request) {
  const std::vector<TensorSpec> declared = std::exchange(request.outputs, {});
  try {
    return infer_outputs(request) == declared;
  } catch (const InvalidArgument&) {
    return false;
  }
}

/// What recording, finishing and submitting cost a call.
double time_host(const Device& device, const std::function<void()>& call, double gpu_microseconds) {
  const double affordable = kHostBudgetMicroseconds / std::max(gpu_microseconds, 1.0);
  const int calls = static_cast<int>(std::clamp(affordable, 1.0, kHostCalls));
  std::vector<double> rounds(affordable >= 3 * kHostCalls ? 3 : 1);
  call();  // fills the caches
  for (double& round : rounds) {
    device.wait();
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < calls; ++i) call();
    device.flush();
    round = microseconds_since(start) / calls;
  }
  device.wait();
  return summarise(rounds).microseconds;
}

/// The median of runs that each end with the GPU done, after a warm-up.
double time_wall(const Device& device, const Prepared& call) {
  constexpr double kWarmUp = 300'000;
  constexpr double kBudget = 1'200'000;
  constexpr std::size_t kMostRuns = 200;
  const auto runs = [&](std::size_t least, double budget) {
    std::vector<double> times;
    const Clock::time_point first = Clock::now();
    while (times.size() < least || (times.size() < kMostRuns && microseconds_since(first) < budget)) {
      const Clock::time_point start = Clock::now();
      call.run();
      device.wait();
      times.push_back(microseconds_since(start));
    }
    return times;
  };
  if (device.info().software) return summarise(runs(3, 0)).microseconds;
  runs(1, kWarmUp);
  return summarise(runs(10, kBudget)).microseconds;
}

class Bench {
 public:
  Bench(const Device& device, const BenchSettings& settings, Console& console)
      : device_(device), settings_(settings), console_(console), timer_(device) {}

  /// Returns what is wrong with the result, which is then not timed.
  std::optional<std::string> run(const cases::Case& test, const Workload& workload, BenchResult& result,
                                 Outcome& outcome) {
    device_.wait();
    runtime::reset_peak(device_);
    const std::uint64_t held = runtime::statistics(device_).peak_bytes;
    const Clock::time_point opened = Clock::now();
    const OnProgress on_progress = console_.model_progress(test.name);
    const runtime::Callee callee =
        test.reopen
            ? runtime::Callee{test.request.op,
                              runtime::load_network(device_, test.reopen(), on_progress, test.max_loop_trips)}
            : callee_of(device_, test, on_progress);
    // A model with products is far larger than any cache, and its work may depend on its inputs.
    const bool rotates = !test.reopen || (!test.has_sums() && !test.is_segmented());
    {
      const Checker checker(device_, test.request, workload, timer_.noise());
      const Prepared call = first_call(test, callee, checker, result, outcome);
      if (test.reopen)
        result.model = {0, microseconds_since(opened) / 1e6, runtime::statistics(device_).peak_bytes - held};
      std::optional<std::string> fault = checker.check(workload.outputs, [&] { call.run(); });
      if (test.own_inputs || test.max_error) outcome.error = checker.error(workload.outputs);
      if (fault) return fault;
      Rotation::Set set{checker.inputs(), checker.outputs()};
      const Prepared timed = share_caches(callee, set) ? prepare(test, callee, set) : call;
      if (result.model) result.model->wall_microseconds = time_wall(device_, timed);
      if (callee.is_segmented()) {
        time_segments(test, callee, set, result);
      } else if (!rotates) {
        time_calls(test, callee, {&timed, 1}, set, result);
      }
    }
    if (rotates) {
      const Rotation rotation(device_, test.request.inputs, test.request.outputs, timer_.noise());
      time_calls(test, callee,
                 rotation.prepare(test, callee, kernel_for(test, settings_.kernel), settings_.shaders()),
                 rotation.sets().front(), result);
    }
    describe_work(test, result);
    result.sampled = workload.sampled;
    result.limit = timer_.limit(result.bytes, result.flops);
    return std::nullopt;
  }

 private:
  Prepared prepare(const cases::Case& test, const runtime::Callee& callee, const Rotation::Set& set) const {
    return runtime::prepare(device_, callee, set.inputs, test.request.attributes,
                            {.outputs = set.outputs, .kernel = kernel_for(test, settings_.kernel)},
                            settings_.shaders());
  }

  /// A model is timed as it generates: each cache, which a run has filled, is its own past. False if it has
  /// none.
  static bool share_caches(const runtime::Callee& callee, Rotation::Set& set) {
    const std::vector<ops::InPlace> caches =
        callee.model ? callee.network()->caches() : std::vector<ops::InPlace>();
    for (const auto& [input, output] : caches) set.inputs[input] = set.outputs[output];
    return !caches.empty();
  }

  /// The time is the GPU's, without the waits between the segments.
  void time_segments(const cases::Case& test, const runtime::Callee& callee, const Rotation::Set& set,
                     BenchResult& result) {
    std::vector<runtime::Segmented::Part> parts;
    callee.model->segmented
        ->run(*callee.model, set.inputs, test.request.attributes,
              {.kernel = kernel_for(test, settings_.kernel)}, &parts)
        .get();
    std::vector<Prepared> calls;
    for (const auto& [call, network] : parts) {
      calls.push_back(call);
      for (DispatchTime row :
           settings_.profile ? profile(call, network, timer_) : std::vector<DispatchTime>()) {
        row.dispatch += result.dispatches;
        result.profile.push_back(std::move(row));
      }
      result.dispatches += runtime::plan_of(call).dispatches.size();
    }
    std::ranges::stable_sort(result.profile, std::greater<>(), &DispatchTime::microseconds);
    if (!calls.empty()) result.time = summarise(runtime::time_batches(calls, calls.size(), 3));
  }

  Prepared first_call(const cases::Case& test, const runtime::Callee& callee, const Checker& checker,
                      BenchResult& result, Outcome& outcome) const {
    device_.wait();
    const Clock::time_point start = Clock::now();
    Prepared call = prepare(test, callee, {checker.inputs(), checker.outputs()});
    call.run();
    device_.wait();
    result.first_call_milliseconds = microseconds_since(start) / 1000;
    outcome.variant = kSegmentedVariant;
    if (callee.is_segmented()) return call;
    result.dispatches = runtime::plan_of(call).dispatches.size();
    outcome.variant = runtime::plan_of(call).main_stage().variant;
    return call;
  }

  static void describe_work(const cases::Case& test, BenchResult& result) {
    result.bytes = bytes_moved(test.request);
    result.metric_bytes = test.metric_bytes.value_or(static_cast<double>(result.bytes));
    result.flops = flops_of(test);
    result.metric_flops = test.metric_flops.value_or(result.flops);
    result.primary = test.primary;
    result.antialias = !test.network && get_flag(test.request.attributes, "antialias");
  }

  /// `set` holds the operands of the first call.
  void time_calls(const cases::Case& test, const runtime::Callee& callee, std::span<const Prepared> calls,
                  const Rotation::Set& set, BenchResult& result) {
    result.time = timer_.time(calls);
    if (settings_.profile) result.profile = profile(calls.front(), callee.network(), timer_);
    if (!settings_.host_time) return;

    CallOptions options{.kernel = kernel_for(test, settings_.kernel)};
    if (!test.network && !infers_outputs(test.request)) options.outputs = set.outputs;
    const auto call = [&] {
      if (settings_.unprepared) {
        runtime::call(device_, callee, set.inputs, test.request.attributes, options);
      } else {
        calls.front().run();
      }
    };
    result.host_microseconds = time_host(device_, call, result.time.microseconds);
  }

  const Device& device_;
  const BenchSettings& settings_;
  Console& console_;
  Timer timer_;
};

}  // namespace

std::optional<double> BenchResult::share() const {
  if (!outcome.passed() || time.microseconds <= 0) return std::nullopt;
  return limit.microseconds() / time.microseconds;
}

double BenchResult::gigabytes_per_second() const {
  return time.microseconds > 0 ? metric_bytes / time.microseconds / 1000 : 0;
}

double BenchResult::gigaflops_per_second() const {
  return time.microseconds > 0 ? metric_flops / time.microseconds / 1000 : 0;
}

std::vector<BenchResult> bench_cases(const Device& device, std::span<const cases::Case> cases,
                                     const BenchSettings& settings, Console& console,
                                     const std::function<void(const BenchResult&)>& on_result) {
  // On a software adapter, other threads would take cores from the kernel being timed.
  WorkloadQueue workloads(cases, device.info().limits, settings.sampling(), !device.info().software);
  Bench bench(device, settings, console);
  std::vector<BenchResult> results;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    console.progress(i, cases.size(), cases[i].name);
    BenchResult& result = results.emplace_back();
    result.outcome = attempt(
        cases[i], [&](Outcome& outcome) { return bench.run(cases[i], workloads.take(i), result, outcome); });
    on_result(result);
  }
  return results;
}

Shares large_case_shares(std::span<const BenchResult> results, std::optional<bool> antialias) {
  Shares shares;
  double log_sum = 0;
  for (const BenchResult& result : results) {
    const std::optional<double> share = result.share();
    if (!share || !result.large() || (antialias && result.antialias != *antialias)) continue;
    shares.least = shares.count++ == 0 ? *share : std::min(shares.least, *share);
    log_sum += std::log(*share);
  }
  if (shares.count > 0) shares.geometric_mean = std::exp(log_sum / static_cast<double>(shares.count));
  return shares;
}

}  // namespace wgops::harness
