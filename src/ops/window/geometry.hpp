#pragma once

#include "ops/product/contraction.hpp"

/// What convolutions and pools share: windows that slide over the axes after (N, C).
namespace wgops::ops {

struct WindowAxis {
  std::int64_t in = 1;
  std::int64_t out = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;  ///< the pads
  std::int64_t after = 0;

  std::int64_t reach() const { return (taps - 1) * dilation + 1; }
};

using Windows = std::vector<WindowAxis>;

/// Checks the attributes against the first input. `kernel` comes from the filters, if there are any.
Windows windows_of(const Request& request, const std::optional<Shape>& kernel, bool transposed = false);
/// (N, channels) and the windows' outputs.
Shape windowed_shape(std::int64_t images, std::int64_t channels, const Windows& windows);
/// Those that all of these operators have.
std::vector<AttributeInfo> window_attributes(std::initializer_list<AttributeInfo> own);

/// Builds a product an axis at a time.
class ProductBuilder {
 public:
  /// How far an axis moves an operand: along which of its own axes, and by how many elements.
  struct Move {
    std::size_t axis = 0;
    std::int64_t step = 0;
  };
  struct Axis {
    std::int64_t extent = 1;
    Move image = {};
    Move filter = {};
  };
  /// An operand, and the element that the first point reads. Elements outside it are padding.
  struct Source {
    kernels::View view;
    Shape shape;
    Ints origin;
  };

  std::vector<Axis> result;
  std::vector<Axis> depth;

  /// With `all_bounds`, the image has a bound on each spatial axis, padded or not.
  kernels::Product build(const Source& image, const Source* filter, bool all_bounds = false) const;
};

/// The image in memory. A Pad with zeros before it is left out, and goes into the origin.
ProductBuilder::Source image_source(fusion::Lowering& lowering, const Value& x, const Windows& windows,
                                    bool pads_are_zeros);

/// The product's result, which has the axes of `builder.result`. It is stored in `order`, outermost first.
Value produce_windows(fusion::Lowering& lowering, kernels::Product product,
                      const std::vector<std::size_t>& order, fusion::Trace trace);

}  // namespace wgops::ops
