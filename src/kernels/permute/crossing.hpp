#pragma once

#include <optional>

#include "kernels/permute/permutation.hpp"

namespace wgops::kernels {

/// An expression as one permutation, with maps on either side of it.
struct Crossing {
  View input;  ///< over the expression's space
  FusedMaps maps = {};
};

/// The axes in the order of a leaf's memory, outermost first.
std::vector<std::size_t> memory_order(const Leaf& leaf);

/// Whether a leaf is a large load that the space's own order would read a few bytes at a time.
bool is_crossed(const Leaf& leaf, const Shape& space);
/// Null if none is crossed.
const Leaf* largest_crossed(const Expression& expression);

/// Nothing if the expression's crossed leaves have no one order, or if it is too large to fuse.
std::optional<Crossing> find_crossing(const Planner& planner, const Expression& expression,
                                      const View& output);

}  // namespace wgops::kernels
