#pragma once

#include <cstdint>
#include <vector>

#include "kernels/dispatch_builder.hpp"

namespace wgops::kernels {

/// Elements of a dense output that one dispatch writes, a chunk of 4 or 16 aligned bytes an invocation.
struct FlatPiece {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t chunk_bytes = 4;
};

/// With `wide`, a body of 16-byte chunks, and words for what comes before the first whole chunk or is too
/// near the buffer's end for one. Otherwise one piece of words.
std::vector<FlatPiece> flat_pieces(const Planner& planner, const View& output, std::int64_t count, bool wide);

/// Stretches of the output that read the same inputs: `count` in a row, each of `bytes`.
struct Repeats {
  std::int64_t count = 1;
  std::int64_t bytes = 0;
};

/// Declares what common/flat_output.wgsl needs, and finishes the dispatch. Workgroups take the `repeats` in
/// turns, so that the cache still holds what they share.
void finish_flat(DispatchBuilder& builder, const View& output, const FlatPiece& piece,
                 std::int64_t chunks_each, Repeats repeats = {});

}  // namespace wgops::kernels
