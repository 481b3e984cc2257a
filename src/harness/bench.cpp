#include "harness/bench.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/attributes.hpp"
#include "harness/checker.hpp"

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

class Bench {
 public:
  Bench(const Device& device, const BenchSettings& settings)
      : device_(device), settings_(settings), timer_(device) {}

  std::optional<std::string> check(const cases::Case& test, const Workload& workload, BenchResult& result,
                                   Outcome& outcome) {
    const Request& request = test.request;
    const Checker checker(device_, request, workload, timer_.noise());
    const CallOptions options{.outputs = checker.outputs(), .kernel = kernel_for(test, settings_.kernel)};
    result.sampled = workload.sampled;
    return checker.check(workload.outputs, [&] {
      device_.wait();
      const Clock::time_point start = Clock::now();
      const Prepared call = runtime::prepare(device_, callee_of(device_, test), checker.inputs(),
                                             request.attributes, options, settings_.shaders());
      call.run();
      device_.wait();
      result.first_call_milliseconds = microseconds_since(start) / 1000;
      result.dispatches = runtime::plan_of(call).dispatches.size();
      outcome.variant = runtime::plan_of(call).main_stage().variant;
    });
  }

  void measure(const cases::Case& test, BenchResult& result) {
    result.bytes = bytes_moved(test.request);
    result.metric_bytes = test.metric_bytes.value_or(static_cast<double>(result.bytes));
    result.primary = test.primary;
    result.antialias = !test.network && get_flag(test.request.attributes, "antialias");
    time_kernel(test, result);
    result.copy = timer_.time_copy(result.bytes);
  }

 private:
  void time_kernel(const cases::Case& test, BenchResult& result) {
    const Request& request = test.request;
    const Rotation rotation(device_, request.inputs, request.outputs, timer_.noise());
    CallOptions options{.kernel = kernel_for(test, settings_.kernel)};
    const std::vector<Prepared> calls = rotation.prepare(test, options.kernel, settings_.shaders());
    result.time = timer_.time(calls);
    if (!settings_.host_time) return;

    const Rotation::Set& set = rotation.sets().front();
    if (!test.network && !infers_outputs(request)) options.outputs = set.outputs;
    const runtime::Callee callee = callee_of(device_, test);
    const auto call = [&] {
      if (settings_.unprepared) {
        runtime::call(device_, callee, set.inputs, request.attributes, options);
      } else {
        calls.front().run();
      }
    };
    result.host_microseconds = time_host(device_, call, result.time.microseconds);
  }

  const Device& device_;
  const BenchSettings& settings_;
  Timer timer_;
};

}  // namespace

std::optional<double> BenchResult::share() const {
  if (!outcome.passed() || time.microseconds <= 0) return std::nullopt;
  return copy.microseconds / time.microseconds;
}

double BenchResult::gigabytes_per_second() const {
  return time.microseconds > 0 ? metric_bytes / time.microseconds / 1000 : 0;
}

std::vector<BenchResult> bench_cases(const Device& device, std::span<const cases::Case> cases,
                                     const BenchSettings& settings, Console& console,
                                     const std::function<void(const BenchResult&)>& on_result) {
  // On a software adapter, other threads would take cores from the kernel being timed.
  WorkloadQueue workloads(cases, device.info().limits, settings.sample_above(), !device.info().software);
  Bench bench(device, settings);
  std::vector<BenchResult> results;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    console.progress(i, cases.size(), cases[i].name);
    BenchResult& result = results.emplace_back();
    result.outcome = attempt(cases[i], [&](Outcome& outcome) {
      std::optional<std::string> fault = bench.check(cases[i], workloads.take(i), result, outcome);
      if (!fault) bench.measure(cases[i], result);
      return fault;
    });
    on_result(result);
  }
  return results;
}

Shares large_case_shares(std::span<const BenchResult> results, std::optional<bool> antialias) {
  Shares shares;
  double log_sum = 0;
  for (const BenchResult& result : results) {
    const std::optional<double> share = result.share();
    if (!share || result.bytes < kLargeCaseBytes || (antialias && result.antialias != *antialias)) continue;
    shares.least = shares.count++ == 0 ? *share : std::min(shares.least, *share);
    log_sum += std::log(*share);
  }
  if (shares.count > 0) shares.geometric_mean = std::exp(log_sum / static_cast<double>(shares.count));
  return shares;
}

}  // namespace wgops::harness
