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
#include "harness/timing.hpp"

namespace wgops::harness {

struct BenchSettings {
  KernelChoice kernel = {};  ///< overrides each case's own
  bool unprepared = false;
  bool sampled = false;  ///< fill every case's inputs on the GPU and check a sample, not only a huge case's
  bool host_time = true;

  runtime::Shaders shaders() const {
    return unprepared ? runtime::Shaders::general : runtime::Shaders::specialised;
  }
  /// For `WorkloadQueue`.
  std::uint64_t sample_above() const { return sampled ? 0 : std::uint64_t{1} << 30; }
};

/// The figures count only if `outcome` passed.
struct BenchResult {
  Outcome outcome;
  std::uint64_t bytes = 0;  ///< the true size of the inputs and outputs
  double metric_bytes = 0;  ///< what the case's metric counts, or else `bytes`
  bool primary = false;
  bool antialias = false;
  bool sampled = false;
  std::size_t dispatches = 0;
  Timing time = {};
  Timing copy = {};
  std::optional<double> host_microseconds = {};
  double first_call_milliseconds = 0;

  /// Of the limit. Absent for a failure and for an empty output.
  std::optional<double> share() const;
  double gigabytes_per_second() const;
};

/// Checks each case and times it. `on_result` sees each result as it comes.
std::vector<BenchResult> bench_cases(const Device& device, std::span<const cases::Case> cases,
                                     const BenchSettings& settings, Console& console,
                                     const std::function<void(const BenchResult&)>& on_result);

/// Smaller cases measure the cost of a dispatch rather than bandwidth.
inline constexpr std::uint64_t kLargeCaseBytes = 15'000'000;

struct Shares {
  std::size_t count = 0;
  double geometric_mean = 0;
  double least = 0;
};

/// Over the results that move `kLargeCaseBytes` or more, and if `antialias` is given, match it.
Shares large_case_shares(std::span<const BenchResult> results, std::optional<bool> antialias = {});

}  // namespace wgops::harness
