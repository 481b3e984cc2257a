#pragma once

#include <wgops/device.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "cases/case.hpp"
#include "harness/console.hpp"
#include "harness/outcome.hpp"
#include "harness/profile.hpp"
#include "harness/timing.hpp"
#include "harness/workload.hpp"

namespace wgops::harness {

struct BenchSettings {
  KernelChoice kernel = {};  ///< overrides each case's own
  bool unprepared = false;
  bool sampled = false;  ///< fill every case's inputs on the GPU and check a sample, not only a huge case's
  bool host_time = true;
  bool profile = false;

  runtime::Shaders shaders() const {
    return unprepared ? runtime::Shaders::general : runtime::Shaders::specialised;
  }
  /// A case's check takes about a second at most.
  Sampling sampling() const { return {sampled ? 0 : std::uint64_t{1} << 30, 2e8}; }
};

/// What a user of an ONNX file sees.
struct ModelTimes {
  double wall_microseconds = 0;  ///< from a prepared run until the GPU is done
  double first_seconds = 0;      ///< from opening the file until the first result
  std::uint64_t peak_bytes = 0;
};

/// The figures count only if `outcome` passed.
struct BenchResult {
  Outcome outcome;
  std::uint64_t bytes = 0;  ///< the true size of the inputs and outputs
  double metric_bytes = 0;  ///< what the case's metric counts, or else `bytes`
  double flops = 0;         ///< the true count
  double metric_flops = 0;  ///< likewise
  bool primary = false;
  bool antialias = false;
  bool sampled = false;
  std::size_t dispatches = 0;
  Timing time = {};
  Limit limit = {};
  std::optional<double> host_microseconds = {};
  double first_call_milliseconds = 0;
  std::optional<ModelTimes> model = {};
  std::vector<DispatchTime> profile = {};

  /// Of the limit. Absent for a failure and for an empty output.
  std::optional<double> share() const;
  double gigabytes_per_second() const;
  double gigaflops_per_second() const;
  /// False for a case with no product and few bytes, which measures little but the cost of a dispatch.
  bool large() const { return bytes >= 15'000'000 || flops > 0; }
};

/// Checks each case and times it. `on_result` sees each result as it comes.
std::vector<BenchResult> bench_cases(const Device& device, std::span<const cases::Case> cases,
                                     const BenchSettings& settings, Console& console,
                                     const std::function<void(const BenchResult&)>& on_result);

struct Shares {
  std::size_t count = 0;
  double geometric_mean = 0;
  double least = 0;
};

/// Over the `large` results, and if `antialias` is given, those that match it.
Shares large_case_shares(std::span<const BenchResult> results, std::optional<bool> antialias = {});

}  // namespace wgops::harness
