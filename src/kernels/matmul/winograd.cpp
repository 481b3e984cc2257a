#include "kernels/matmul/winograd.hpp"

#include <algorithm>

#include "core/shape.hpp"
#include "kernels/window/geometry.hpp"

namespace wgops::kernels {
namespace {

/// Pairs along the image's innermost axis load every second element, which costs so much more.
constexpr double kInnermostCost = 1.1;

/// The image's bound on the coordinate that the axis moves.
template <class Bounds>
auto bound_along(Bounds& bounds, std::size_t axis) {
  return std::ranges::find_if(bounds,
                              [&](const Bound& bound) { return bound.coordinate.strides[axis] != 0; });
}

}  // namespace

Shape Winograd::paired(Shape space) const {
  space[axis] = ceil_div(space[axis], 2 * dilation);
  space.insert(space.begin() + static_cast<std::ptrdiff_t>(axis) + 1, dilation);
  return space;
}

View Winograd::paired(View view) const {
  const std::int64_t stride = view.strides[axis];
  view.strides.insert(view.strides.begin() + static_cast<std::ptrdiff_t>(axis), 2 * dilation * stride);
  return view;
}

Product Winograd::paired(const Product& product) const {
  Product pairs = product;
  Factor& image = image_is_b ? *pairs.b : pairs.a;
  image.inside = image.range(product.space);
  // The last pair may lack an output, whose last input must not be read.
  auto bound = bound_along(image.bounds, axis);
  const std::int64_t inputs = product.space[axis] + 2 * dilation;
  if (bound == image.bounds.end()) {
    bound = image.bounds.insert(bound, {{.strides = Ints(product.space.size(), 0)}, inputs});
    bound->coordinate.strides[axis] = 1;
    bound->coordinate.strides[taps] = dilation;
  }
  bound->extent = std::clamp<std::int64_t>(bound->coordinate.offset + inputs, 0, bound->extent);
  pairs.space[taps] = kWinogradPoints;
  pairs.space = paired(pairs.space);
  pairs.change_views([&](View& view) { view = paired(view); });
  ++pairs.result_axes;
  return pairs;
}

std::optional<Winograd> find_winograd(const Product& product) {
  if (!product.windowed || !product.b) return {};
  std::optional<std::pair<double, Winograd>> best;
  Product own = product;
  for (const bool image_is_b : {false, true}) {
    if (image_is_b) std::swap(own.a, *own.b);
    for (std::size_t axis = 0; axis < own.result_axes && own.b->bounds.empty(); ++axis) {
      const std::optional<Slide> slide = slide_along(own, axis);
      if (!slide || !slide->taps || own.space[*slide->taps] != 3 || slide->stride != 1) continue;
      const auto bound = bound_along(own.a.bounds, axis);
      if (bound == own.a.bounds.end() ? own.a.bounds.size() == 3 : bound->coordinate.strides[axis] != 1)
        continue;
      const std::int64_t extent = own.space[axis];
      const double cost = static_cast<double>(round_up(extent, 2 * slide->dilation)) /
                          static_cast<double>(extent) *
                          (own.a.view.strides[axis] == own.a.view.element_bytes() ? kInnermostCost : 1);
      if (!best || cost <= best->first) best = {cost, {axis, *slide->taps, slide->dilation, image_is_b}};
    }
  }
  return best ? std::optional(best->second) : std::nullopt;
}

}  // namespace wgops::kernels
