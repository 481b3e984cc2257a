#pragma once

#include <cstdint>
#include <vector>

#include "kernels/dispatch_builder.hpp"

namespace wgops::kernels {

/// Elements of a dense output that one dispatch writes, a chunk an invocation.
struct FlatPiece {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t chunk_bytes = 4;
  /// The piece starts with a chunk, which is one vector. Otherwise a chunk is a word, or an element of two.
  bool aligned = false;
};

/// A body of aligned chunks, and words for what comes before the first whole chunk or is too near the
/// buffer's end for one. If `chunk_bytes` is 0, one piece of words.
std::vector<FlatPiece> flat_pieces(const Planner& planner, const View& output, std::int64_t count,
                                   std::int64_t chunk_bytes);

/// Stretches of the output that read the same inputs: `count` in a row, each of `bytes`.
struct Repeats {
  std::int64_t count = 1;
  std::int64_t bytes = 0;
};

/// Binds `name`, and declares the fields of common/chunk_store.wgsl for it.
Key declare_chunks(DispatchBuilder& builder, const std::string& name, const View& output,
                   const FlatPiece& piece);

/// Declares what common/flat_output.wgsl needs, and finishes the dispatch. Workgroups take the `repeats` in
/// turns, so that the cache still holds what they share.
void finish_flat(DispatchBuilder& builder, const View& output, const FlatPiece& piece,
                 std::int64_t chunks_each, Repeats repeats = {});

}  // namespace wgops::kernels
