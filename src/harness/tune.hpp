#pragma once

#include <wgops/device.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/bench.hpp"
#include "kernels/plan.hpp"

namespace wgops::harness {

struct Candidate {
  KernelChoice kernel;
  Outcome outcome;
  Timing time = {};  ///< counts only if `outcome` passed
};

struct TuneResult {
  Outcome outcome;  ///< the case's, or else its worst candidate's
  std::string kind = {};
  Limit limit = {};
  std::vector<Candidate> candidates = {};  ///< the planner's own choice first
  std::optional<std::size_t> winner = {};  ///< a candidate that beat the first by more than the noise, twice
};

/// Searches each case's variants and tunables, one tunable at a time, and prints every candidate.
/// `settings.kernel` holds its variant and tunables fixed. A graph with long sums gives a result for each of
/// the kinds of kernel that cost it most, and the times in it are of those kernels alone.
std::vector<TuneResult> tune_cases(const Device& device, std::span<const cases::Case> cases,
                                   const BenchSettings& settings, Console& console);

/// Replaces the entry of each kind that was tuned: by the winner that does best over that kind's cases and
/// harms none of them, or by nothing.
void apply_winners(std::span<const TuneResult> results, kernels::Tuning& tuning);

/// "VARIANT NAME=VALUE...".
std::string to_string(const KernelChoice& kernel);

}  // namespace wgops::harness
