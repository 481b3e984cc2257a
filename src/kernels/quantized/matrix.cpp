#include "kernels/quantized/matrix.hpp"

#include "core/shape.hpp"

namespace wgops::kernels {

std::int64_t QuantizedMatrix::blocks() const { return ceil_div(depth, block); }

std::int64_t QuantizedMatrix::zero_point_bytes() const {
  if (!zero_points) return 0;
  return zero_points->dtype == DType::uint8 ? ceil_div(blocks() * bits, 8)
                                            : blocks() * zero_points->element_bytes();
}

std::vector<std::pair<Slot, ByteRange>> QuantizedMatrix::ranges() const {
  const auto range = [&](const View& view, std::int64_t bytes) {
    return std::pair(view.slot, ByteRange{view.offset, view.offset + columns * bytes});
  };
  std::vector all{range(levels, column_bytes()), range(scales, blocks() * scales.element_bytes())};
  if (zero_points) all.push_back(range(*zero_points, zero_point_bytes()));
  return all;
}

QuantizedMatrix QuantizedMatrix::part(std::int64_t first_column, std::int64_t count) const {
  QuantizedMatrix result = *this;
  result.columns = count;
  result.levels.offset += first_column * column_bytes();
  result.scales.offset += first_column * blocks() * scales.element_bytes();
  if (result.zero_points) result.zero_points->offset += first_column * zero_point_bytes();
  return result;
}

void sign(Signature& signature, const QuantizedMatrix& matrix) {
  const auto& [levels, scales, zero_points, columns, depth, bits, block] = matrix;
  signature.add(levels, scales, zero_points, columns, depth, bits, block);
}

void declare_matrix(DispatchBuilder& builder, const QuantizedMatrix& matrix, std::int64_t piece_bytes) {
  const auto ranges = matrix.ranges();
  const std::int64_t first_byte =
      matrix.levels.offset -
      builder.bind("levels", ranges[0].first, ranges[0].second, vector_type(piece_bytes));
  builder.parameter("levels", {first_byte / piece_bytes, matrix.column_bytes() / piece_bytes});
  builder.parameter(
      "scales", {matrix.scales.offset - builder.float_reader("scales", matrix.scales, ranges[1].second, true),
                 matrix.blocks() * matrix.scales.element_bytes()});
  std::string_view zero_points = "none";
  if (const std::optional<View>& view = matrix.zero_points) {
    zero_points = view->dtype == DType::uint8 ? "packed" : "floats";
    const std::int64_t start = view->dtype == DType::uint8
                                   ? builder.bind("zeros", view->slot, ranges[2].second, "u32")
                                   : builder.float_reader("zeros", *view, ranges[2].second, true);
    builder.parameter("zeros", {view->offset - start, matrix.zero_point_bytes()});
  }
  builder.set({{"bits", matrix.bits},
               {"block", matrix.block},
               {"piece_words", piece_bytes / 4},
               {"scale_size", matrix.scales.element_bytes()},
               {"zero_points", zero_points}});
}

}  // namespace wgops::kernels
