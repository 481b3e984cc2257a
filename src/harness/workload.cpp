#include "harness/workload.hpp"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "core/fail.hpp"
#include "graph/plan.hpp"

namespace wgops::harness {
namespace {

constexpr std::uint64_t kMaxBytesAhead = std::uint64_t{2} << 30;
constexpr unsigned kMaxThreads = 12;

Workload whole_workload(const cases::Case& test) {
  Workload workload{.inputs = cases::make_inputs(test)};
  for (HostTensor& values : cases::expected_outputs(test, workload.inputs)) {
    const Run all{0, values.spec.elements()};
    const cases::Tolerance tolerance = cases::tolerance_for(test, workload.outputs.size());
    workload.outputs.push_back({{all}, std::move(values), tolerance});
  }
  return workload;
}

Workload sampled_workload(cases::Case test) {
  Workload workload{.sampled = true, .inputs = std::vector<HostTensor>(test.inputs.size())};
  use_noise(test);
  for (std::size_t i = 0; i < test.inputs.size(); ++i) {
    if (test.index_range(i)) workload.inputs[i] = cases::make_tensor(test.request.inputs[i], test.inputs[i]);
  }
  for (std::size_t i = 0; i < test.outputs.size(); ++i) {
    std::vector<Run> runs = sample_runs(test.request.outputs[i].shape);
    HostTensor values = cases::expected_sample(test, indices_of(runs), i);
    workload.outputs.push_back({std::move(runs), std::move(values), cases::tolerance_for(test, i)});
  }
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

KernelChoice kernel_for(const cases::Case& test, const KernelChoice& forced) {
  KernelChoice kernel = test.kernel;
  if (!forced.variant.empty()) kernel.variant = forced.variant;
  for (const auto& [name, value] : forced.tunables) kernel.tunables[name] = value;
  return kernel;
}

Workload make_workload(const cases::Case& test, const Limits& limits, bool sampled) {
  graph::make_plan(test.network.get(), test.request, {.limits = limits});
  return sampled ? sampled_workload(test) : whole_workload(test);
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
    samples.push_back({std::move(runs), std::move(values), output.tolerance});
  }
  return samples;
}

WorkloadQueue::WorkloadQueue(std::span<const cases::Case> cases, const Limits& limits,
                             std::uint64_t sample_above, bool look_ahead)
    : cases_(cases),
      limits_(limits),
      sample_above_(sample_above),
      threads_(look_ahead ? spare_threads() : 0) {}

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
    const bool sampled = bytes > sample_above_;
    const std::uint64_t host_bytes = sampled ? 0 : bytes;
    bytes_ahead += host_bytes;
    if (!jobs_.empty() && (jobs_.size() >= threads_ || bytes_ahead > kMaxBytesAhead)) return;
    const auto make = [&test, limits = limits_, sampled] {
      test.check();
      return make_workload(test, limits, sampled);
    };
    jobs_.push_back(
        {next_, host_bytes, std::async(threads_ > 0 ? std::launch::async : std::launch::deferred, make)});
  }
}

}  // namespace wgops::harness
