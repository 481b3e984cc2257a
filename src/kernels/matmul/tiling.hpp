#pragma once

#include <optional>

#include "kernels/planner.hpp"

namespace wgops::kernels {

struct ProductSizes {
  std::int64_t batch = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t depth = 1;
  bool gathers_a = false;  ///< the factor is loaded an element at a time
  bool gathers_b = false;
  std::int64_t points = 1;  ///< products for each term: with Winograd, a row or a column is a pair of outputs
  bool halves = false;      ///< a term is two float16

  bool gathers() const { return gathers_a || gathers_b; }
};

/// How a product is shared out. A workgroup computes a tile, `depth` terms of each sum at a time, and an
/// invocation a block of it. Blocks, `depth` and `slices` are powers of two.
struct Tiling {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t block_rows = 4;
  std::int64_t block_columns = 4;
  std::int64_t depth = 16;
  std::int64_t slices = 1;   ///< invocations that share a block, each taking a part of the terms
  std::int64_t buffers = 1;  ///< with two, the next terms are staged while these are summed
  std::int64_t splits = 1;   ///< workgroups that share a tile
  std::int64_t points = 1;   ///< invocations that share a block, each taking one of Winograd's points
  double microseconds = 0;   ///< an estimate, to compare with that of another tiling

  std::int64_t owners() const { return rows / block_rows * (columns / block_columns); }
  std::int64_t threads() const { return owners() * slices * points; }
  /// The vectors of one staged term. Their count is odd, against bank conflicts.
  std::int64_t pitch() const { return (rows + columns) / 4 | 1; }
  /// The terms that a buffer has room for in each slice. Slices and points need some to trade their sums.
  std::int64_t lines() const;
  std::int64_t least_lines() const;
  std::int64_t workgroup_bytes() const;
  /// With several slices or points: the vectors of its sums that an invocation hands on at a time.
  std::int64_t traded_sums() const;
  std::int64_t split_depth(std::int64_t whole) const;
};

/// Whether launching costs more than any way of computing, so that one shader had better serve every size.
bool is_small_plain_product(const Planner& planner, const ProductSizes& sizes);

/// `split` forces the sums to be split among workgroups, or not to be.
Tiling choose_tiling(const Planner& planner, const ProductSizes& sizes, std::optional<bool> split);

}  // namespace wgops::kernels
