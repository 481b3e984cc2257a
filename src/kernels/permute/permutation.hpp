#pragma once

#include <optional>
#include <vector>

#include "kernels/dispatch_builder.hpp"
#include "kernels/map/expression.hpp"

namespace wgops::kernels {

/// The least that memory reads or writes. A sector that is written in parts, far apart in time, is dear.
inline constexpr std::int64_t kSectorBytes = 32;

/// Runs this long use memory well in any order.
inline constexpr std::int64_t kLongRunBytes = 128;

/// Maps in a permutation's loads and stores. Their elements are as wide as the permutation's were.
struct FusedMaps {
  std::optional<Expression> before;  ///< stands for the input, as if it were a dense tensor at address 0
  std::optional<Expression> after;   ///< of the moved element, which is its `given` leaf
};

/// A simplified copy between two strided views, of elements of 1, 2 or 4 bytes. Axes are in the output's
/// order. The output is dense, or a box of a dense tensor.
struct Permutation {
  Shape shape;
  View input;
  View output;
  const FusedMaps* fused = nullptr;  ///< only if both views fit a binding whole

  std::int64_t element_bytes() const { return input.element_bytes(); }
  /// Axis numbers, innermost first.
  std::vector<std::size_t> input_order() const;
  std::vector<std::size_t> output_order() const;
};

/// Simplifies, and takes the widest element that an innermost axis common to both sides allows.
Permutation make_permutation(Shape shape, const View& input, const View& output);

/// Whether walking the output in order reads the input as a few long runs at a time.
bool reads_in_runs(const Permutation& p);

/// Declares what permute/fused.wgsl needs, for loads and stores of these widths. True if a map stands for the
/// input, which is then not to be bound.
bool declare_fused(DispatchBuilder& builder, const Permutation& p, std::int64_t load_bytes,
                   std::int64_t store_bytes);

/// Both need the views to fit a binding. Tiles serve every permutation, blocks only aligned ones.
void emit_tiles(Planner& planner, const Permutation& permutation);
/// The bytes that a block reads at a time; 0 if blocks do not apply.
std::int64_t block_read_bytes(const Planner& planner, const Permutation& permutation);
void emit_blocks(Planner& planner, const Permutation& permutation);

}  // namespace wgops::kernels
