#pragma once

#include <optional>
#include <vector>

#include "kernels/planner.hpp"

namespace wgops::kernels {

/// The least that memory reads or writes. A sector that is written in parts, far apart in time, is dear.
inline constexpr std::int64_t kSectorBytes = 32;

/// A simplified copy between two strided views, of elements of 1, 2 or 4 bytes. Axes are in the output's
/// order. The output is dense, or a box of a dense tensor.
struct Permutation {
  Shape shape;
  View input;
  View output;

  std::int64_t element_bytes() const { return input.element_bytes(); }
  /// Axis numbers, innermost first.
  std::vector<std::size_t> input_order() const;
  std::vector<std::size_t> output_order() const;
};

/// Simplifies, and takes the widest element that an innermost axis common to both sides allows.
Permutation make_permutation(Shape shape, const View& input, const View& output);

/// Both need the views to fit a binding. Tiles serve every permutation, blocks only aligned ones.
void emit_tiles(Planner& planner, const Permutation& permutation);
/// The bytes that a block reads at a time; 0 if blocks do not apply.
std::int64_t block_read_bytes(const Planner& planner, const Permutation& permutation);
void emit_blocks(Planner& planner, const Permutation& permutation);

}  // namespace wgops::kernels
