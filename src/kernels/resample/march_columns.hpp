#pragma once

#include <cstdint>
#include <vector>

#include "kernels/resample/problem.hpp"

namespace wgops::kernels {

/// The taps of a row as a marching invocation holds them. It looks up a group of neighbouring output pixels,
/// reads one window of inputs for all of them, and gives each pixel a fixed band of that window, so that
/// every index is a constant. Where a pixel's taps do not fill its band, the weights are zero.
struct ColumnBands {
  std::int64_t group_pixels = 1;  ///< from one group to the next
  std::int64_t lead = 0;          ///< pixels before the group's own that it computes too
  std::int64_t groups = 0;
  bool wraps = false;           ///< the last group is an extra one, which ends with the row
  std::vector<TapRange> bands;  ///< in the window, for each pixel, the lead first
  std::int64_t window = 0;      ///< input pixels
  std::int64_t weights = 0;     ///< in all bands
};

ColumnBands find_bands(const ResampleAxis& axis, std::int64_t group_pixels, std::int64_t lead,
                       std::int64_t groups, bool wraps);

/// Planes of one quad for each group. Across the planes lie the window's first input, then the weights.
std::vector<std::uint32_t> band_table(const ResampleAxis& axis, const ColumnBands& bands);

}  // namespace wgops::kernels
