#pragma once

#include <wgops/plan.hpp>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <future>
#include <limits>
#include <span>
#include <vector>

#include "cases/case.hpp"
#include "cases/expected.hpp"
#include "harness/sample.hpp"
#include "runtime/hooks.hpp"

namespace wgops::harness {

/// What an output must hold, all of it or a sample.
struct Expected {
  std::vector<Run> runs;
  HostTensor values;  ///< of the runs, one after the other
  cases::Tolerance tolerance;
};

/// The host's share of checking a case.
struct Workload {
  bool sampled = false;
  std::vector<HostTensor> inputs;  ///< if `sampled`, one that has no data is `noise_fill`
  std::vector<Expected> outputs;
};

/// The true size of the inputs and outputs.
std::uint64_t bytes_moved(const Request& request);

/// Loads the case's model, if it has one.
runtime::Callee callee_of(const Device& device, const cases::Case& test, const OnProgress& on_progress = {});

/// The case's own choices, overridden by `forced`.
KernelChoice kernel_for(const cases::Case& test, const KernelChoice& forced);

/// When only a sample of a case's outputs is checked.
struct Sampling {
  std::uint64_t above_bytes = std::numeric_limits<std::uint64_t>::max();  ///< the inputs are then noise
  double above_cost = 2e9;  ///< of the reference, as `reference::Cost` counts it
};

/// Refuses what the device cannot hold before it allocates anything.
Workload make_workload(const cases::Case& test, const Limits& limits, const Sampling& sampling = {});

/// A sample of each output, which is much quicker to check.
std::vector<Expected> thin_out(std::span<const Expected> outputs, const Request& request);

/// Makes the workloads of the coming cases on other threads, so that the GPU does not wait for the reference.
class WorkloadQueue {
 public:
  /// With `look_ahead` false there are no threads.
  WorkloadQueue(std::span<const cases::Case> cases, const Limits& limits, const Sampling& sampling,
                bool look_ahead);

  /// That of case `index`, or its error. Indices must rise from call to call.
  Workload take(std::size_t index);

 private:
  struct Job {
    std::size_t index;
    std::uint64_t host_bytes;
    std::future<Workload> workload;
  };

  void start_jobs();

  std::span<const cases::Case> cases_;
  Limits limits_;
  Sampling sampling_;
  std::size_t threads_;
  std::size_t next_ = 0;
  std::deque<Job> jobs_;
};

}  // namespace wgops::harness
