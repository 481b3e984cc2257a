#pragma once

#include <wgops/ops/resize_options.hpp>

#include <cstdint>
#include <vector>

namespace wgops {

struct ResizeAxis {
  std::int64_t in = 1;
  std::int64_t out = 1;
  /// The scale that maps coordinates, as an exact fraction.
  std::int64_t scale_numerator = 1;
  std::int64_t scale_denominator = 1;
  float roi_start = 0;
  float roi_end = 1;

  /// False for an axis that is copied as it is, whatever the coordinate mode.
  bool resized() const {
    return in != out || scale_numerator != scale_denominator || roi_start != 0 || roi_end != 1;
  }
};

/// A Resize with its attributes checked and its lengths and scales settled, one entry for each axis.
struct ResizeSpec {
  std::vector<ResizeAxis> axes;
  Interpolation mode = Interpolation::nearest;
  CoordinateMode coordinates = CoordinateMode::half_pixel;
  NearestMode nearest_mode = NearestMode::round_prefer_floor;
  IntegerRounding integer_rounding = IntegerRounding::half_to_even;
  bool antialias = false;
  bool exclude_outside = false;
  float cubic_coeff_a = -0.75F;
  float extrapolation_value = 0;  ///< stored as `encode` gives it
};

}  // namespace wgops
