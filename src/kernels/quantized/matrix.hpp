#pragma once

#include "kernels/dispatch_builder.hpp"

namespace wgops::kernels {

/// A matrix of a few bits an element, a column after another, in blocks that each have a scale. The views are
/// dense, and `levels` starts on a word.
struct QuantizedMatrix {
  View levels;
  View scales;
  std::optional<View> zero_points;  ///< packed as the levels are if they are uint8, and else floats
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  std::int64_t bits = 4;
  std::int64_t block = 32;

  std::int64_t blocks() const;
  std::int64_t column_bytes() const { return blocks() * block * bits / 8; }
  std::int64_t zero_point_bytes() const;
  /// The levels, the scales and the zero points, each with the bytes that it spans.
  std::vector<std::pair<Slot, ByteRange>> ranges() const;
  QuantizedMatrix part(std::int64_t first_column, std::int64_t count) const;
};

void sign(Signature& signature, const QuantizedMatrix& matrix);

/// Declares quantized/matrix.wgsl, with `levels` bound as vectors of `piece_bytes`.
void declare_matrix(DispatchBuilder& builder, const QuantizedMatrix& matrix, std::int64_t piece_bytes);

}  // namespace wgops::kernels
