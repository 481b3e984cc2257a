#pragma once

#include <optional>

#include "kernels/resample/problem.hpp"

namespace wgops::kernels {

/// How the tile kernel cuts a problem. A row is the innermost filtered axis with its channels; every axis
/// outside it counts rows. Rows go in groups of four, and a cell of workgroup memory holds one column of a
/// group.
struct TileGeometry {
  std::size_t column_axis = 0;
  std::int64_t channels = 1;
  std::int64_t rows = 1;
  std::int64_t row_bytes = 0;  ///< of the output
  std::int64_t row_taps = 1;   ///< padded
  std::int64_t tap_unroll = 1;
  std::int64_t tap_multiple = 1;  ///< of the innermost filter of the rows
  bool ragged = false;            ///< output rows start inside words, so a tile spends a word on overlap

  std::int64_t threads = 0;
  std::int64_t read_bytes = 0;  ///< of a row, by one invocation
  std::int64_t groups = 0;
  std::int64_t words = 0;  ///< of an output row, in a tile
  std::int64_t reads = 0;  ///< that cover the inputs of a tile's row, at most

  std::int64_t word_step() const { return ragged ? words - 1 : words; }
  std::int64_t column_tiles() const;
  std::int64_t row_tiles() const;
  /// Cells for one group, of inputs that are `size` bytes each.
  std::int64_t group_cells(std::int64_t size) const;
};

/// The cheapest geometry that fits workgroup memory, if any does.
std::optional<TileGeometry> find_geometry(const Planner& planner, const Resampling& problem);

}  // namespace wgops::kernels
