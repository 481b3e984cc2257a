#pragma once

#include "kernels/matmul/product.hpp"

/// Winograd's F(2, 3) along one axis of a convolution: two neighbouring outputs of three taps take four
/// products, not six. Larger forms save more, but their rounding errors pass the bound of a plain sum.
namespace wgops::kernels {

inline constexpr std::int64_t kWinogradPoints = 4;

struct Winograd {
  std::size_t axis = 0;  ///< of the result, along which outputs are paired
  std::size_t taps = 0;
  std::int64_t dilation = 1;  ///< how far apart the two of a pair lie
  bool image_is_b = false;

  /// The product's space with `axis` in two: the pairs, and their phase in the dilation.
  Shape paired(Shape space) const;
  /// A view over that space, of each pair's first output.
  View paired(View view) const;
  /// The product over that space. Its taps' axis, now one further on, has a tap for each point: `b` or `a`,
  /// whichever is the filter, has only the first three.
  Product paired(const Product& product) const;
};

/// The best axis, if any has three taps and a stride of one.
std::optional<Winograd> find_winograd(const Product& product);

}  // namespace wgops::kernels
