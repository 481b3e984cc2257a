#pragma once

#include <cstdint>

#include "core/resize_spec.hpp"

namespace wgops::kernels {

/// An input coordinate, exactly: `whole + remainder / denominator`, with the fraction in [0, 1).
struct Coordinate {
  __int128 whole = 0;
  __int128 remainder = 0;
  __int128 denominator = 1;

  double fraction() const { return static_cast<double>(remainder) / static_cast<double>(denominator); }
  double value() const { return static_cast<double>(whole) + fraction(); }
};

/// Every coordinate mode is a line with rational coefficients. This walks along one, output by output.
class CoordinateWalk {
 public:
  CoordinateWalk(const ResizeAxis& axis, CoordinateMode mode);

  const Coordinate& position() const { return position_; }
  void advance();
  const Coordinate& step() const { return step_; }

 private:
  Coordinate position_;
  Coordinate step_;
};

}  // namespace wgops::kernels
