#pragma once

#include <optional>

#include "kernels/resample/march_columns.hpp"

namespace wgops::kernels {

/// How an invocation's bytes of an output row meet the row's words.
enum class RowStore {
  aligned,
  overlapped,  ///< it computes a few elements before its own, so as to own whole words wherever the row
               ///< starts
  shared,      ///< it writes just its own bytes, by atomics where they share a word
  /// It takes the bytes before its own from its neighbour, through workgroup memory. An extra first
  /// invocation computes the row's end for the next row's start, so that only strips share words.
  passed,
};

/// What a marching invocation owns: `lanes` neighbouring elements of each of `strip_rows` output rows.
struct MarchLayout {
  std::size_t row_axis = 0;  ///< the columns' is the next
  std::int64_t channels = 1;
  std::int64_t row_bytes = 0;
  std::int64_t row_alignment = 0;  ///< of the output's rows

  RowStore store = RowStore::aligned;
  std::int64_t lanes = 0;
  std::int64_t lead_lanes = 0;  ///< of an overlapped row
  std::int64_t columns = 0;     ///< invocations across a row
  std::int64_t strip_rows = 0;
  std::int64_t threads = 0;
  /// Words pass through workgroup memory, so that neighbouring invocations write neighbouring words. For rows
  /// whose alignment allows no vector as wide as an invocation's bytes.
  bool staged = false;

  /// With few channels, one lookup serves whole pixels from one read. Otherwise each lookup serves some
  /// channels of one pixel, with a read for each tap.
  bool whole_pixels = false;
  /// Unless 0, an invocation owns one of so many runs of a pixel's channels, whatever their alignment. The
  /// last run starts early enough to end with the pixel.
  std::int64_t pixel_runs = 0;
  std::int64_t lookup_channels = 1;
  ColumnBands bands;

  std::int64_t lookups() const { return whole_pixels ? 1 : (lead_lanes + lanes) / lookup_channels; }
  std::int64_t reads() const { return whole_pixels ? 1 : bands.window; }
  std::int64_t read_lanes() const { return whole_pixels ? bands.window * channels : lookup_channels; }
};

/// Nothing if the problem is not one of rows and columns, or would not fit an invocation's registers.
std::optional<MarchLayout> find_march(const Planner& planner, const Resampling& problem);

}  // namespace wgops::kernels
