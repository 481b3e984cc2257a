#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/dispatch_builder.hpp"
#include "kernels/map/expression.hpp"
#include "kernels/resample/taps.hpp"

namespace wgops::kernels {

/// Inputs along an axis, both ends included.
struct TapRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

struct ResampleAxis {
  std::int64_t extent = 1;     ///< of the output
  std::int64_t stride = 0;     ///< of the input, in bytes
  const Taps* taps = nullptr;  ///< null for an axis that is copied
  std::int64_t start = 0;      ///< the output of `taps` that is index 0 here
  /// Only each output's taps from `first_tap` on count, and `tap_count` of them at most.
  std::int64_t first_tap = 0;
  std::int64_t tap_count = 1;
  /// Outputs outside this range get the fill value.
  std::int64_t inside_begin = 0;
  std::int64_t inside_end = 1;

  bool cropped() const { return inside_begin > 0 || inside_end < extent; }
  bool plain() const { return taps == nullptr && !cropped(); }
  void uncrop() {
    inside_begin = 0;
    inside_end = extent;
  }
  /// The axis as it is after filtering: a copy from memory of this stride, with its crop still to apply.
  void mark_filtered(std::int64_t new_stride) {
    *this = {.extent = extent, .stride = new_stride, .inside_begin = inside_begin, .inside_end = inside_end};
  }
  /// The inputs that outputs `first` to `last` read.
  TapRange reach(std::int64_t first, std::int64_t last) const;
  TapRange reach() const { return reach(0, extent - 1); }
};

/// A resampling into a dense output, or a box of one. The views' strides are unused.
struct Resampling {
  std::vector<ResampleAxis> axes;  ///< outermost first
  View input;
  View output;
  bool nearest = false;  ///< elements are bits, of 1, 2 or 4 bytes
  IntegerStore integers;
  bool accumulate = false;  ///< adds to a float32 output
  /// The fill value for even and odd flat indices: bits if `nearest`, else float32.
  Ints fill{0, 0};
  /// A map in the stores, whose `given` leaf is the resampled element. The output has the map's dtype.
  const Expression* after = nullptr;
  DType resampled = DType::float32;  ///< the dtype of that leaf

  Shape shape() const;
  /// The taps of one output element.
  std::int64_t taps() const;
  bool cropped() const;
  /// Whether the output is smaller than the input that it spans.
  bool shrinks() const;
  ByteRange input_range() const;
  ByteRange output_range() const;
  /// The innermost axis's extent if it is copied from contiguous memory, else 1.
  std::int64_t channels() const;
  /// An upper bound on a dispatch's table.
  std::int64_t table_bytes() const;

  /// A box that is contiguous in the output.
  Resampling part(const Box& box) const;
  /// Drops plain unit axes and merges plain neighbours.
  void simplify();
};

/// One kernel each. The problem must fit the device's bindings.
void emit_gather(Planner& planner, const Resampling& problem, bool by_channels);
bool channels_apply(const Resampling& problem);
void emit_march(Planner& planner, const Resampling& problem);
bool march_applies(const Planner& planner, const Resampling& problem);
void emit_tile(Planner& planner, const Resampling& problem);
bool tile_applies(const Planner& planner, const Resampling& problem);

/// Runs a variant on a problem of any size, cutting it as the device requires.
void emit_split(Planner& planner, const Resampling& problem, std::string_view variant);

}  // namespace wgops::kernels
