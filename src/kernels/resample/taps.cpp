#include "kernels/resample/taps.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "kernels/resample/coordinates.hpp"

namespace wgops::kernels {
namespace {

/// The tables of one axis are made on the host, in memory that grows with this count.
constexpr double kMaxTaps = 1 << 28;
/// A tap this close to the end of the filter has no weight.
constexpr double kEdge = 1e-9;
constexpr std::array kWhole{1.0};

bool rounds_up(const Coordinate& x, NearestMode mode, bool shrinking) {
  switch (mode) {
    case NearestMode::round_prefer_floor:
      return 2 * x.remainder > x.denominator;
    case NearestMode::round_prefer_ceil:
      return 2 * x.remainder >= x.denominator;
    case NearestMode::floor:
      return false;
    case NearestMode::ceil:
      return x.remainder > 0;
    case NearestMode::legacy:
      break;
  }
  return shrinking && x.remainder > 0;
}

/// What turns the same rounding into a floor, near enough.
double rounding_offset(NearestMode mode, bool shrinking) {
  if (mode == NearestMode::round_prefer_floor) return 0.5 - kEdge;
  if (mode == NearestMode::round_prefer_ceil) return 0.5 + kEdge;
  return rounds_up({0, 1, 2}, mode, shrinking) ? 1 - kEdge : kEdge;
}

double filter(const ResizeSpec& spec, double distance) {
  const double d = std::abs(distance);
  if (spec.mode == Interpolation::linear) return 1 - d;
  const double a = spec.cubic_coeff_a;
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (d - 1) * (d - 2) * (d - 2);
}

}  // namespace

Taps::Taps(const ResizeSpec& spec, const ResizeAxis& axis) {
  const bool shrinking = axis.scale_numerator < axis.scale_denominator;
  const bool nearest = spec.mode == Interpolation::nearest;
  const bool widened = spec.antialias && shrinking;
  const double width =
      widened ? static_cast<double>(axis.scale_denominator) / static_cast<double>(axis.scale_numerator) : 1;
  const double radius = spec.mode == Interpolation::cubic ? 2 * width : width;
  if (static_cast<double>(axis.out) * std::max(2 * radius, 4.0) > kMaxTaps) {
    fail<Unsupported>("resizing one axis from {} to {} is past the limit of {} taps", axis.in, axis.out,
                      kMaxTaps);
  }

  CoordinateWalk walk(axis, spec.coordinates);
  step_ = walk.step().value();
  origin_ = walk.position().value() +
            (nearest ? rounding_offset(spec.nearest_mode, shrinking) : 1 - radius + kEdge);
  const std::int64_t last = axis.in - 1;
  const auto clamped = [&](__int128 index) {
    return static_cast<std::int64_t>(std::clamp<__int128>(index, 0, last));
  };
  std::vector<double> weights;
  for (std::int64_t output = 0; output < axis.out; ++output, walk.advance()) {
    const Coordinate& x = walk.position();
    if (spec.coordinates == CoordinateMode::tf_crop_and_resize &&
        (x.whole < 0 || x.whole + (x.remainder > 0 ? 1 : 0) > last)) {
      append(clamped(x.whole), kWhole);
      continue;
    }
    if (inside_end_ == 0) inside_begin_ = output;
    inside_end_ = output + 1;
    if (nearest || (x.remainder == 0 && !widened)) {
      append(clamped(x.whole + (rounds_up(x, spec.nearest_mode, shrinking) ? 1 : 0)), kWhole);
      continue;
    }

    const double fraction = x.fraction();
    const auto low = static_cast<std::int64_t>(std::floor(fraction - radius + kEdge)) + 1;
    const auto high = static_cast<std::int64_t>(std::ceil(fraction + radius - kEdge)) - 1;
    const std::int64_t first = clamped(x.whole + low);
    weights.assign(clamped(x.whole + high) - first + 1, 0);
    for (std::int64_t tap = low; tap <= high; ++tap) {
      const std::int64_t index = clamped(x.whole + tap);
      if (spec.exclude_outside && index != x.whole + tap) continue;
      weights[index - first] += filter(spec, (static_cast<double>(tap) - fraction) / width);
    }
    append(first, weights);
  }
}

void Taps::append(std::int64_t first, std::span<const double> weights) {
  double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (sum == 0) {  // every tap was excluded
    weights = kWhole;
    sum = 1;
  }
  for (const double weight : weights) weights_.push_back(static_cast<float>(weight / sum));
  first_.push_back(first);
  starts_.push_back(static_cast<std::uint32_t>(weights_.size()));
  most_ = std::max<std::int64_t>(most_, std::ssize(weights));
}

bool Taps::is_identity() const {
  if (most_ > 1 || inside_begin_ > 0 || inside_end_ < std::ssize(first_)) return false;
  std::int64_t output = 0;
  return std::ranges::all_of(first_, [&](std::int64_t input) { return input == output++; });
}

}  // namespace wgops::kernels
