#include "harness/workload.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <thread>
#include <utility>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "graph/plan.hpp"

namespace wgops::harness {
namespace {

constexpr std::uint64_t kMaxBytesAhead = std::uint64_t{2} << 30;
constexpr unsigned kMaxThreads = 12;

/// The runs to check of each output, as many as the budget pays for.
std::vector<std::vector<Run>> affordable_runs(const Request& request, const reference::Cost& cost,
                                              double budget) {
  constexpr double kThinnest = 1.0 / 256;
  for (double density = 1;; density /= 2) {
    std::vector<std::vector<Run>> all;
    all.reserve(request.outputs.size());
    double total = 0;
    for (const TensorSpec& output : request.outputs) {
      for (const Run& run : all.emplace_back(sample_runs(output.shape, density)))
        total += cost.element * std::ceil(static_cast<double>(run.count) / cost.sharing);
    }
    // Where a few elements cost as much as all of them, as in a recurrence, fewer would save nothing.
    const bool all_or_none = cost.element / kThinnest >= cost.whole;
    if (std::min(total, cost.whole) <= budget || all_or_none || density <= kThinnest) return all;
  }
}

Workload whole_workload(const cases::Case& test) {
  Workload workload{.inputs = cases::make_inputs(test)};
  for (auto& [values, tolerance] : cases::expect(test, reference::sources_of(workload.inputs))) {
    values.spec = stored_spec(values.spec);
    const Run all{0, values.spec.elements()};
    workload.outputs.push_back({{all}, std::move(values), std::move(tolerance)});
  }
  return workload;
}

Workload sampled_workload(cases::Case test, bool noise, double budget) {
  Workload workload{.sampled = true, .inputs = std::vector<HostTensor>(test.inputs.size())};
  if (noise) use_noise(test);
  std::vector<reference::Source> sources = cases::input_sources(test);
  for (std::size_t i = 0; i < test.inputs.size(); ++i) {
    if (noise && test.takes_noise(i)) continue;
    workload.inputs[i] = cases::make_tensor(test.request.inputs[i], test.inputs[i]);
    sources[i] = reference::sources_of({&workload.inputs[i], 1})[0];
  }
  // A graph that is too deep to sample is computed whole, and then more places cost nothing.
  const reference::Cost cost = test.network ? reference::Cost{} : cases::cost_of_sums(test);
  std::vector<std::vector<Run>> runs = affordable_runs(test.request, cost, budget);
  std::vector<reference::Indices> samples(runs.size());
  std::ranges::transform(runs, samples.begin(), indices_of);
  for (auto& [values, tolerance] : cases::expect(test, sources, samples))
    workload.outputs.push_back(
        {std::move(runs[workload.outputs.size()]), std::move(values), std::move(tolerance)});
  return workload;
}

/// Two cores stay free, for the thread that is being timed and for the driver.
std::size_t spare_threads() {
  return std::clamp(std::thread::hardware_concurrency(), 2U, kMaxThreads + 2) - 2;
}

}  // namespace

std::uint64_t bytes_moved(const Request& request) {
  std::uint64_t bytes = 0;
  for (const TensorSpec& spec : request.inputs) bytes += spec.bytes();
  for (const TensorSpec& spec : request.outputs) bytes += spec.bytes();
  return bytes;
}

runtime::Callee callee_of(const Device& device, const cases::Case& test, const OnProgress& on_progress) {
  return {test.request.op,
          test.network ? runtime::load_network(device, *test.network, on_progress, test.max_loop_trips)
                       : nullptr};
}

KernelChoice kernel_for(const cases::Case& test, const KernelChoice& forced) {
  KernelChoice kernel = test.kernel;
  if (!forced.variant.empty()) kernel.variant = forced.variant;
  for (const auto& [name, value] : forced.tunables) kernel.tunables[name] = value;
  return kernel;
}

Workload make_workload(const cases::Case& test, const Limits& limits, const Sampling& sampling) {
  if (!test.is_segmented() || !test.outputs[0].data)
    graph::make_plan(test.network.get(), test.request, {.limits = limits});
  const bool noise = !test.own_inputs && bytes_moved(test.request) > sampling.above_bytes;
  const bool costly = !test.own_inputs && cases::cost_of_sums(test).whole > sampling.above_cost;
  // Samples are runs of whole bytes.
  const bool packed = std::ranges::any_of(test.request.outputs, is_four_bit, &TensorSpec::dtype) ||
                      std::ranges::any_of(test.request.inputs, is_four_bit, &TensorSpec::dtype);
  return (noise || costly) && !packed ? sampled_workload(test, noise, sampling.above_cost)
                                      : whole_workload(test);
}

std::vector<Expected> thin_out(std::span<const Expected> outputs, const Request& request) {
  std::vector<Expected> samples;
  for (const Expected& output : outputs) {
    const TensorSpec& spec = request.outputs[samples.size()];
    if (output.values.spec.elements() < spec.elements()) {
      samples.push_back(output);
      continue;
    }
    std::vector<Run> runs = sample_runs(spec.shape);
    const std::vector<std::uint64_t> indices = indices_of(runs);
    HostTensor values({spec.dtype, {std::ssize(indices)}});
    for (std::size_t i = 0; i < indices.size(); ++i) values.set_bits(i, output.values.bits(indices[i]));
    cases::Tolerance tolerance = output.tolerance;
    if (!tolerance.errors.empty()) {
      tolerance.errors.resize(indices.size());
      for (std::size_t i = 0; i < indices.size(); ++i)
        tolerance.errors[i] = output.tolerance.errors[indices[i]];
    }
    samples.push_back({std::move(runs), std::move(values), std::move(tolerance)});
  }
  return samples;
}

WorkloadQueue::WorkloadQueue(std::span<const cases::Case> cases, const Limits& limits,
                             const Sampling& sampling, bool look_ahead)
    : cases_(cases), limits_(limits), sampling_(sampling), threads_(look_ahead ? spare_threads() : 0) {}

Workload WorkloadQueue::take(std::size_t index) {
  while (!jobs_.empty() && jobs_.front().index < index) jobs_.pop_front();
  next_ = std::max(next_, index);
  start_jobs();
  std::future<Workload> workload = std::move(jobs_.front().workload);
  jobs_.pop_front();
  return workload.get();
}

void WorkloadQueue::start_jobs() {
  std::uint64_t bytes_ahead = 0;
  for (const Job& job : jobs_) bytes_ahead += job.host_bytes;
  for (; next_ < cases_.size(); ++next_) {
    const cases::Case& test = cases_[next_];
    const std::uint64_t bytes = test.error ? 0 : bytes_moved(test.request);
    const std::uint64_t host_bytes = bytes > sampling_.above_bytes ? 0 : bytes;
    bytes_ahead += host_bytes;
    if (!jobs_.empty() && (jobs_.size() >= threads_ || bytes_ahead > kMaxBytesAhead)) return;
    const auto make = [&test, limits = limits_, sampling = sampling_] {
      test.check();
      return make_workload(test, limits, sampling);
    };
    jobs_.push_back(
        {next_, host_bytes, std::async(threads_ > 0 ? std::launch::async : std::launch::deferred, make)});
  }
}

}  // namespace wgops::harness
