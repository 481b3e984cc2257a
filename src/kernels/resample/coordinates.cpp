#include "kernels/resample/coordinates.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"

namespace wgops::kernels {
namespace {

using Wide = __int128;

/// Output i lies at (slope * i + intercept) / denominator.
struct Line {
  Wide slope;
  Wide intercept;
  Wide denominator;
};

Line crop_line(const ResizeAxis& axis) {
  // The ends of the roi as whole multiples of 2^-bits, with every bit that 128 leave room for. A float
  // too small for that is rounded away from zero, which keeps it on its side of the input's edge.
  const double largest = std::max({std::abs(axis.roi_start), std::abs(axis.roi_end), 1.0F});
  const int bits = 120 - std::ilogb(largest * static_cast<double>(axis.in) * static_cast<double>(axis.out));
  if (bits < 24)
    fail<Unsupported>("roi {} to {} reaches too far outside the input", axis.roi_start, axis.roi_end);
  const auto fixed = [&](double value) {
    return static_cast<Wide>(std::copysign(std::ceil(std::ldexp(std::abs(value), bits)), value));
  };
  const Wide start = fixed(axis.roi_start) * (axis.in - 1);
  const Wide end = fixed(axis.roi_end) * (axis.in - 1);
  const Wide one = Wide{1} << bits;
  if (axis.out == 1) return {0, start + end, 2 * one};
  return {end - start, start * (axis.out - 1), one * (axis.out - 1)};
}

Line line_of(const ResizeAxis& axis, CoordinateMode mode) {
  const Wide up = axis.scale_numerator;
  const Wide down = axis.scale_denominator;
  const Line half_pixel{2 * down, down - up, 2 * up};
  switch (mode) {
    case CoordinateMode::half_pixel:
      return half_pixel;
    case CoordinateMode::half_pixel_symmetric:
      return {2 * down, (axis.in - 1) * up - (axis.out - 1) * down, 2 * up};
    case CoordinateMode::pytorch_half_pixel:
      return axis.out == 1 ? Line{0, 0, 1} : half_pixel;
    case CoordinateMode::align_corners:
      return axis.out == 1 ? Line{0, 0, 1} : Line{axis.in - 1, 0, axis.out - 1};
    case CoordinateMode::asymmetric:
      return {down, 0, up};
    case CoordinateMode::tf_half_pixel_for_nn:
      return {2 * down, down, 2 * up};
    case CoordinateMode::tf_crop_and_resize:
      break;
  }
  return crop_line(axis);
}

Coordinate split(Wide numerator, Wide denominator) {
  const Wide remainder = (numerator % denominator + denominator) % denominator;
  return {(numerator - remainder) / denominator, remainder, denominator};
}

}  // namespace

CoordinateWalk::CoordinateWalk(const ResizeAxis& axis, CoordinateMode mode) {
  const Line line = line_of(axis, mode);
  position_ = split(line.intercept, line.denominator);
  step_ = split(line.slope, line.denominator);
}

void CoordinateWalk::advance() {
  position_.whole += step_.whole;
  position_.remainder += step_.remainder;
  if (position_.remainder < position_.denominator) return;
  position_.remainder -= position_.denominator;
  ++position_.whole;
}

}  // namespace wgops::kernels
