#include "kernels/window/geometry.hpp"

#include <algorithm>
#include <numeric>

namespace wgops::kernels {
namespace {

/// A tap that is further from the next shares no load with it.
constexpr std::int64_t kMostTapDistance = 32;

std::vector<View> views_of(const Factor& factor) {
  std::vector<View> views{factor.view};
  for (const Bound& bound : factor.bounds) views.push_back(bound.coordinate);
  return views;
}

}  // namespace

std::optional<Slide> slide_along(const Product& product, std::size_t axis, std::optional<std::size_t> taken) {
  const std::int64_t step = product.a.view.strides[axis];
  if (step <= 0 || product.space[axis] == 1 || (product.b && product.b->follows(axis))) return {};
  const std::vector<View> views = views_of(product.a);
  Slide best{axis};
  for (std::size_t taps = product.result_axes; taps < product.space.size(); ++taps) {
    const std::int64_t tap_step = product.a.view.strides[taps];
    if (tap_step <= 0 || product.space[taps] == 1 || taps == taken) continue;
    const std::int64_t unit = std::gcd(step, tap_step);
    const Slide slide{axis, taps, step / unit, tap_step / unit};
    const auto in_step = [&](const View& view) {
      return view.strides[axis] * slide.dilation == view.strides[taps] * slide.stride;
    };
    // The next row or plane of an image without bounds is in step too, but a whole axis away.
    const bool near = slide.dilation <= std::min(kMostTapDistance, product.space[axis] / 2 + 1) &&
                      slide.stride <= slide.dilation * product.space[taps];
    if (near && std::ranges::all_of(views, in_step) && (!best.taps || slide.dilation < best.dilation))
      best = slide;
  }
  return best;
}

std::optional<std::size_t> fan_axis(const Product& product) {
  if (!product.b) return {};
  for (std::size_t axis = 0; axis < product.result_axes; ++axis) {
    if (product.space[axis] > 1 && !product.a.follows(axis)) return axis;
  }
  return {};
}

Ints steps_along(const Factor& factor, std::optional<std::size_t> axis, std::int64_t parts) {
  Ints steps;
  for (const View& view : views_of(factor)) steps.push_back(axis ? view.strides[*axis] / parts : 0);
  return steps;
}

std::int64_t chunk_start_alignment(const View& view, const Shape& space, std::size_t inner) {
  Ints terms{view.offset};
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    if (axis != inner && space[axis] > 1) terms.push_back(view.strides[axis]);
  }
  return alignment_of(terms);
}

bool stores_rows_in_chunks(const Epilogue& epilogue, std::int64_t lanes) {
  const Shape& space = epilogue.space();
  const View& output = epilogue.output;
  return lanes == 1 || (space.back() % lanes == 0 && output.strides.back() == output.element_bytes() &&
                        chunk_start_alignment(output, space, space.size() - 1) >= 4);
}

Key declare_window_factor(DispatchBuilder& builder, const std::string& name, const Factor& factor,
                          const Shape& space, std::span<const std::size_t> rest,
                          std::span<const std::size_t> depth, bool vectors) {
  const std::vector<View> views = views_of(factor);
  const View& view = factor.view;
  const ByteRange range = factor.range(space);
  Ints origin{view.offset - (vectors
                                 ? builder.bind(name, view.slot, range, vector_type(4 * view.element_bytes()))
                                 : builder.float_reader(name, view, range))};
  Ints extents;
  for (const Bound& bound : factor.bounds) {
    origin.push_back(bound.coordinate.offset);
    extents.push_back(bound.extent);
  }
  declare_places(builder, name + "_rest", origin, space, rest, views);
  declare_places(builder, name + "_depth", Ints(views.size(), 0), space, depth, views);
  if (!extents.empty()) builder.parameter(name + "_bounds", extents);
  builder.formats({dtype_name(factor.view.dtype)});
  return Key::object({{"name", name},
                      {"format", dtype_name(factor.view.dtype)},
                      {"size", factor.view.element_bytes()},
                      {"bounds", extents.size()}});
}

}  // namespace wgops::kernels
