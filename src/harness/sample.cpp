#include "harness/sample.hpp"

#include <algorithm>
#include <cmath>

#include "core/shape.hpp"
#include "harness/random.hpp"

namespace wgops::harness {
namespace {

constexpr std::uint64_t kEndElements = 1024;
constexpr std::uint64_t kReach = 20;  // either side of a chosen element: more than any vector's width
constexpr int kPlacesPerFace = 12;
constexpr int kCorners = 32;
constexpr int kInnerPlaces = 160;

/// The flat index of the element whose coordinate on each axis is `coordinate(axis)`.
template <class F>
std::uint64_t flat_index(const Shape& shape, const F& coordinate) {
  std::uint64_t index = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + coordinate(axis);
  return index;
}

std::vector<std::uint64_t> choose_places(const Shape& shape, Random& random) {
  const auto anywhere = [&](std::size_t axis) { return random.between(0, shape[axis] - 1); };
  const auto either_end = [&](std::size_t axis) { return random.chance(0.5) ? 0 : shape[axis] - 1; };
  std::vector<std::uint64_t> places;
  for (std::size_t face = 0; face < shape.size(); ++face) {
    for (int i = 0; i < 2 * kPlacesPerFace; ++i) {
      const std::int64_t end = i % 2 == 0 ? 0 : shape[face] - 1;
      places.push_back(
          flat_index(shape, [&](std::size_t axis) { return axis == face ? end : anywhere(axis); }));
    }
  }
  for (int i = 0; i < kCorners; ++i) places.push_back(flat_index(shape, either_end));
  for (int i = 0; i < kInnerPlaces; ++i) places.push_back(flat_index(shape, anywhere));
  return places;
}

}  // namespace

std::vector<Run> sample_runs(const Shape& shape, double density) {
  const std::uint64_t elements = TensorSpec{DType::uint8, shape}.elements();
  if (elements == 0) return {};
  std::vector<Run> runs;
  const auto add_around = [&](std::uint64_t place, std::uint64_t reach) {
    const std::uint64_t first = round_down(place - std::min(place, reach), 4);
    runs.push_back({first, std::min(round_up(place + reach, 4), elements) - first});
  };
  // A thin sample keeps many places, since those find more faults than the length of a run does.
  const double length = std::clamp(std::sqrt(density), 0.1, 1.0);
  const auto end = std::max<std::uint64_t>(std::llround(density * kEndElements), 1);
  add_around(0, end);
  add_around(elements - 1, end);
  Random random(0);
  for (const std::uint64_t place : choose_places(shape, random)) {
    if (random.chance(density / length)) add_around(place, std::llround(length * kReach));
  }

  std::ranges::sort(runs, {}, &Run::first);
  std::vector<Run> merged;
  for (const Run& run : runs) {
    if (merged.empty() || run.first > merged.back().first + merged.back().count) {
      merged.push_back(run);
    } else {
      merged.back().count = std::max(merged.back().count, run.first + run.count - merged.back().first);
    }
  }
  return merged;
}

std::vector<std::uint64_t> indices_of(std::span<const Run> runs) {
  std::vector<std::uint64_t> indices;
  for (const Run& run : runs) {
    for (std::uint64_t i = 0; i < run.count; ++i) indices.push_back(run.first + i);
  }
  return indices;
}

}  // namespace wgops::harness
