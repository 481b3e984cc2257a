#pragma once

#include <wgops/types.hpp>

namespace wgops {

enum class Interpolation { nearest, linear, cubic };

enum class CoordinateMode {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_crop_and_resize,
  tf_half_pixel_for_nn,
};

/// `legacy` is opset 10's rule: floor when growing, ceil when shrinking.
enum class NearestMode { round_prefer_floor, round_prefer_ceil, floor, ceil, legacy };

enum class AspectPolicy { stretch, not_larger, not_smaller };

enum class IntegerRounding { half_to_even, truncate };

/// ONNX's attributes of the same names; docs/resize.md has the rules. Give `sizes` or `scales`.
struct ResizeOptions {
  Ints sizes = {};
  Floats scales = {};
  Ints axes = {};
  Interpolation mode = Interpolation::nearest;
  bool antialias = false;
  CoordinateMode coordinate_transformation_mode = CoordinateMode::half_pixel;
  NearestMode nearest_mode = NearestMode::round_prefer_floor;
  float cubic_coeff_a = -0.75F;
  bool exclude_outside = false;
  AspectPolicy keep_aspect_ratio_policy = AspectPolicy::stretch;
  Floats roi = {};
  float extrapolation_value = 0;
  IntegerRounding integer_rounding = IntegerRounding::half_to_even;
};

}  // namespace wgops
