#pragma once

#include "kernels/map/expression.hpp"
#include "kernels/planner.hpp"

namespace wgops::kernels {

/// Pools a grid of interpolated samples in each bin of each region. Every operand fits a binding.
struct RoiAlign {
  Expression image;    ///< float32 (images, channels, height, width)
  Expression regions;  ///< float32 (regions, 4): left, top, width and height, in pixels
  Expression owners;   ///< int32 (regions): each one's image
  Shape image_shape;
  Shape result;              ///< (regions, channels, rows, columns)
  std::int64_t samples = 0;  ///< along each side of a bin; 0 for one to a pixel
  bool maximum = false;
};

/// The output is float32.
void plan_roi_align(Planner& planner, const RoiAlign& problem, const View& output);

}  // namespace wgops::kernels
