#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "cases/case.hpp"

namespace wgops::harness {

inline constexpr std::uint64_t kSweepMinBytes = 16'000'000;
inline constexpr std::uint64_t kSweepMaxBytes = 256'000'000;
/// At half the peak of a GPU of 60 TFLOP/s, these take 20 and 500 microseconds.
inline constexpr double kSweepMinFlops = 6e8;
inline constexpr double kSweepMaxFlops = 1.5e10;

/// The operator's own name, or "Graph" for short graphs of memory-bound operators.
std::string_view sweep_name(std::string_view op);

/// Random problems for one operator that pass one of those minimums and neither maximum. A seed always gives
/// the same ones, and a larger count only adds to them.
std::vector<cases::Case> sweep_cases(std::string_view op, std::uint64_t seed, std::size_t count);

}  // namespace wgops::harness
