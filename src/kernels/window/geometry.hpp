#pragma once

#include "kernels/matmul/product.hpp"

/// What the window kernels find in a product's strides. `a` is the image.
namespace wgops::kernels {

/// A result axis along which windows slide, and the summed axis of their taps if they have several. Both move
/// the image by whole steps.
struct Slide {
  std::size_t axis = 0;
  std::optional<std::size_t> taps = {};
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
};

/// Nothing if the filters follow the axis, or the image does not. Its taps are never along `taken`.
std::optional<Slide> slide_along(const Product& product, std::size_t axis,
                                 std::optional<std::size_t> taken = {});
/// An axis of outputs that read the same inputs: the filters of a group. A pool has none, even of a
/// broadcast image.
std::optional<std::size_t> fan_axis(const Product& product);

/// How far a `parts`-th of a step along an axis moves the factor's address, and then each bounded coordinate.
Ints steps_along(const Factor& factor, std::optional<std::size_t> axis, std::int64_t parts = 1);
/// What every address is a multiple of, where the axis `inner` moves by whole chunks.
std::int64_t chunk_start_alignment(const View& view, const Shape& space, std::size_t inner);
/// Whether `lanes` outputs along the innermost axis are always whole words.
bool stores_rows_in_chunks(const Epilogue& epilogue, std::int64_t lanes);

/// Binds the factor for loads of four elements or of one, and declares `name_rest` and `name_depth`, its
/// places along those axes, and `p_name_bounds`.
Key declare_window_factor(DispatchBuilder& builder, const std::string& name, const Factor& factor,
                          const Shape& space, std::span<const std::size_t> rest,
                          std::span<const std::size_t> depth, bool vectors);

}  // namespace wgops::kernels
