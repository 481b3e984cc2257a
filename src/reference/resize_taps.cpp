#include "reference/resize_taps.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace wgops::reference {
namespace {

using Wide = __int128;

/// value * 2^exponent, with |value| below 2^104.
struct Term {
  Wide value = 0;
  int exponent = 0;
};

Term product(float factor, Wide whole) {
  int exponent = 0;
  const auto mantissa = static_cast<std::int64_t>(std::ldexp(std::frexp(factor, &exponent), 24));
  return {mantissa * whole, exponent - 24};
}

/// The sum, rounded, but with its exact sign: terms add as integers until those left are too small to cancel.
long double sum(std::array<Term, 3> terms) {
  std::ranges::sort(terms, std::greater{}, &Term::exponent);
  Term total{0, terms[0].exponent};
  long double rest = 0;
  for (const Term& term : terms) {
    constexpr Wide kFull = Wide{1} << 120;
    for (; total.exponent > term.exponent && total.value < kFull && total.value > -kFull; --total.exponent) {
      total.value *= 2;
    }
    if (total.exponent == term.exponent) {
      total.value += term.value;
    } else {
      rest += std::ldexp(static_cast<long double>(term.value), term.exponent);
    }
  }
  return std::ldexp(static_cast<long double>(total.value), total.exponent) + rest;
}

/// A position in the input, exactly: (first + second) / denominator. A `roi` needs the two terms, since its
/// ends may be too far apart in size for one integer.
struct Coordinate {
  Term first;
  Wide denominator = 1;
  Term second = {};

  /// The coordinate less `halves` / 2. Its sign is exact.
  long double minus_halves(std::int64_t halves) const {
    return sum({first, second, Term{-halves * denominator, -1}}) / static_cast<long double>(denominator);
  }

  /// The floor of twice the coordinate.
  std::int64_t halves() const {
    const std::int64_t nearest = std::llround(2 * minus_halves(0));
    return minus_halves(nearest) < 0 ? nearest - 1 : nearest;
  }
};

Coordinate coordinate(CoordinateMode mode, const ResizeAxis& axis, Wide i) {
  const Wide in = axis.in;
  const Wide out = axis.out;
  const Wide n = axis.scale_numerator;
  const Wide d = axis.scale_denominator;
  switch (mode) {
    case CoordinateMode::pytorch_half_pixel:
      if (out == 1) return {};
      [[fallthrough]];
    case CoordinateMode::half_pixel:  // (i + 1/2) / scale - 1/2
      return {{(2 * i + 1) * d - n}, 2 * n};
    case CoordinateMode::half_pixel_symmetric:  // the same, plus (in - out / scale) / 2
      return {{(2 * i + 1) * d - n + in * n - out * d}, 2 * n};
    case CoordinateMode::align_corners:
      return out == 1 ? Coordinate{} : Coordinate{{i * (in - 1)}, out - 1};
    case CoordinateMode::asymmetric:
      return {{i * d}, n};
    case CoordinateMode::tf_half_pixel_for_nn:
      return {{(2 * i + 1) * d}, 2 * n};
    case CoordinateMode::tf_crop_and_resize:
      if (out == 1) return {product(axis.roi_start, in - 1), 2, product(axis.roi_end, in - 1)};
      return {product(axis.roi_start, (out - 1 - i) * (in - 1)), out - 1,
              product(axis.roi_end, i * (in - 1))};
  }
  return {};
}

std::int64_t nearest_index(NearestMode mode, const ResizeAxis& axis, const Coordinate& x) {
  const std::int64_t halves = x.halves();
  const std::int64_t floor = halves >> 1;
  const bool shrinks = axis.scale_numerator < axis.scale_denominator;
  bool up = false;
  if (mode == NearestMode::round_prefer_floor) up = x.minus_halves(2 * floor + 1) > 0;
  if (mode == NearestMode::round_prefer_ceil) up = x.minus_halves(2 * floor + 1) >= 0;
  if (mode == NearestMode::ceil || (mode == NearestMode::legacy && shrinks))
    up = x.minus_halves(2 * floor) > 0;
  return std::clamp<std::int64_t>(up ? floor + 1 : floor, 0, axis.in - 1);
}

/// The cubics are factored, so that they are exactly zero at whole distances.
double filter(const ResizeSpec& spec, double t) {
  if (spec.mode == Interpolation::linear) return std::max(1 - t, 0.0);
  const double a = spec.cubic_coeff_a;
  if (t < 1) return (t - 1) * ((a + 2) * t * t - t - 1);
  return t < 2 ? a * (t - 1) * (t - 2) * (t - 2) : 0;
}

std::vector<Tap> filter_taps(const ResizeSpec& spec, const ResizeAxis& axis, const Coordinate& x) {
  const long double scale = static_cast<long double>(axis.scale_numerator) / axis.scale_denominator;
  const long double narrowing = spec.antialias ? std::min(scale, 1.0L) : 1;
  const auto reach = static_cast<std::int64_t>((spec.mode == Interpolation::linear ? 1 : 2) / narrowing) + 1;
  const std::int64_t floor = x.halves() >> 1;
  const long double fraction = x.minus_halves(2 * floor);

  std::vector<Tap> taps;
  double total = 0;
  for (std::int64_t step = -reach; step <= reach; ++step) {
    const std::int64_t index = std::clamp<std::int64_t>(floor + step, 0, axis.in - 1);
    if (spec.exclude_outside && index != floor + step) continue;
    const double weight = filter(spec, static_cast<double>(std::abs(step - fraction) * narrowing));
    if (taps.empty() || taps.back().index != index) taps.push_back({index, 0});
    taps.back().weight += weight;
    total += weight;
  }
  // Every tap with a weight was excluded.
  if (total == 0) return {{std::clamp<std::int64_t>(floor, 0, axis.in - 1), 1}};
  std::erase_if(taps, [](const Tap& tap) { return tap.weight == 0; });
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

}  // namespace

std::vector<Tap> resize_taps(const ResizeSpec& spec, const ResizeAxis& axis, std::int64_t i) {
  if (!axis.resized()) return {{i, 1}};
  const Coordinate x = coordinate(spec.coordinates, axis, i);
  if (spec.coordinates == CoordinateMode::tf_crop_and_resize &&
      (x.minus_halves(0) < 0 || x.minus_halves(2 * (axis.in - 1)) > 0)) {
    return {};
  }
  if (spec.mode == Interpolation::nearest) return {{nearest_index(spec.nearest_mode, axis, x), 1}};
  return filter_taps(spec, axis, x);
}

}  // namespace wgops::reference
