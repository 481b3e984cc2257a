#pragma once

#include <optional>
#include <vector>

#include "kernels/permute/permutation.hpp"

namespace wgops::kernels {

/// A tile as one side's memory holds it: rows of contiguous bytes. Axes are innermost first.
struct TileSide {
  std::vector<std::size_t> run_axes;  ///< all whole, but for the last
  std::vector<std::size_t> row_axes;  ///< likewise
  std::int64_t run_bytes = 0;
  std::int64_t rows = 1;
  bool ragged = false;         ///< a run may start or end inside a word
  bool whole_sectors = false;  ///< every run starts on a sector

  /// The words that a run may touch.
  std::int64_t run_words = 0;

  /// The rows that a workgroup covers at once if each invocation keeps to one word of the run, which saves
  /// most of the addressing. 0 if too many would idle: then they take the tile's words in order.
  std::int64_t sets(std::int64_t threads) const;
  /// The words that each invocation moves.
  std::int64_t passes(std::int64_t threads) const;
};

/// A box of a permutation that is long on both sides, and its layout in workgroup memory.
struct TileShape {
  Shape extents;
  /// From one tile to the next. Where output rows are ragged, a tile overlaps the next by enough to finish
  /// the word that it starts.
  Shape steps;
  TileSide input;
  TileSide output;
  /// In bytes. Each equals the input's stride modulo 4, so that words are staged as they are.
  Ints staged_strides;
  std::int64_t staged_bytes = 0;
  double cost = 0;  ///< an estimate, to compare with other tiles of the same permutation
};

/// The best tile that `most_bytes` of workgroup memory hold. `output_words`, unless 0, bounds the output's
/// runs.
TileShape shape_tile(const Permutation& p, std::int64_t most_bytes, std::int64_t threads,
                     std::int64_t output_words);

}  // namespace wgops::kernels
