#pragma once

#include <wgops/types.hpp>

#include <cstdint>
#include <span>
#include <vector>

namespace wgops::harness {

/// Neighbouring elements of a flat tensor.
struct Run {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// Some thousands of elements: both ends of the tensor, both faces of every axis, and seeded places between.
/// The runs are in order and apart. Each starts at a multiple of 4 elements, and ends at one or at the end.
/// A `density` under 1 gives about that share of them, and shorter runs.
std::vector<Run> sample_runs(const Shape& shape, double density = 1);

std::vector<std::uint64_t> indices_of(std::span<const Run> runs);

}  // namespace wgops::harness
