#include "kernels/matmul/factor.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

/// How many elements one load can take along `axes`.
std::int64_t load_width(const Planner& planner, const Factor& factor, const Shape& space, const Axes& axes) {
  const auto [run, alignment] = run_along(factor, space, axes);
  const std::int64_t size = factor.view.element_bytes();
  const std::int64_t width = std::clamp<std::int64_t>(alignment / size, 1, run);
  return planner.reaches(factor.view.slot, factor.range(space), width * size) ? width : 1;
}

std::int64_t inner_stride(const View& view, const Axes& axes) {
  return axes.empty() ? std::int64_t{1} << 48 : std::abs(view.strides[axes.back()]);
}

}  // namespace

Roles roles_of(const Product& product, std::optional<std::size_t> points) {
  Roles roles{.points = points};
  for (std::size_t axis = 0; axis < product.space.size(); ++axis) {
    if (product.space[axis] == 1 || axis == points) continue;
    if (axis >= product.result_axes) {
      roles.depth.push_back(axis);
    } else if (product.b->follows(axis)) {
      (product.a.follows(axis) ? roles.batch : roles.columns).push_back(axis);
    } else {
      roles.rows.push_back(axis);
    }
  }
  return roles;
}

std::int64_t extent_of(const Shape& space, const Axes& axes) {
  std::int64_t extent = 1;
  for (const std::size_t axis : axes) extent *= space[axis];
  return extent;
}

std::pair<std::int64_t, std::int64_t> run_along(const Factor& factor, const Shape& space, const Axes& axes) {
  const View& view = factor.view;
  const std::int64_t size = view.element_bytes();
  Ints others = view.strides;
  std::int64_t run = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend() && view.strides[*axis] == run * size; ++axis) {
    const auto bounded = [&](const Bound& bound) { return bound.coordinate.strides[*axis] != 0; };
    if (std::ranges::any_of(factor.bounds, bounded)) break;
    run *= space[*axis];
    others[*axis] = 0;
  }
  for (std::size_t axis = 0; axis < space.size(); ++axis) others[axis] *= space[axis] > 1 ? 1 : 0;
  others.push_back(view.offset);
  return {std::gcd(run, 4), alignment_of(others)};
}

std::int64_t chunk_alignment(const Epilogue& epilogue, const Axes& columns) {
  const auto [run, alignment] = run_along({epilogue.output}, epilogue.space(), columns);
  return run == 4 && alignment >= 4 ? alignment : 0;
}

Loading::Loading(const Planner& planner, const Factor& of, Shape over, const Roles& roles, const Axes& own,
                 bool general)
    : factor(of),
      space(std::move(over)),
      lines(own),
      any_size(general),
      across(!any_size && load_width(planner, factor, space, lines) == 4),
      along_depth(!across && inner_stride(factor.view, roles.depth) <= inner_stride(factor.view, lines)),
      spread(!across && !along_depth) {}

Key declare_factor(DispatchBuilder& builder, const std::string& name, const Loading& loading,
                   const Roles& roles, const Staging& staging) {
  const Planner& planner = builder.planner();
  const auto& [factor, space, own, any_size, across, along_depth, spread] = loading;
  const std::int64_t size = factor.view.element_bytes();
  // An invocation loads 4 rows at `depth` neighbouring places. Wider loads would leave some with none.
  const std::int64_t share = staging.lines / 4 * staging.depth / staging.threads;
  const std::int64_t fair = std::max(power_at_most(share), 4 / size);
  std::int64_t depth =
      across || any_size ? 1 : std::min(load_width(planner, factor, space, roles.depth), fair);
  if (depth * size < 4) depth = 1;
  const std::int64_t width = across ? 4 : depth;
  const std::int64_t blocks = staging.lines / 4 * (staging.depth / depth);

  std::vector<View> views{factor.view};
  const ByteRange range = factor.range(space);
  Ints origin{factor.view.offset -
              (width == 1 ? builder.float_reader(name, factor.view, range, true)
                          : builder.bind(name, factor.view.slot, range, vector_type(width * size)))};
  Ints extents;
  for (const Bound& bound : factor.bounds) {
    views.push_back(bound.coordinate);
    origin.push_back(bound.coordinate.offset);
    extents.push_back(bound.extent);
  }
  const Ints zeros(origin.size(), 0);
  declare_places(builder, name + "_batch", origin, space, roles.batch, views);
  declare_places(builder, name + "_line", zeros, space, own, views);
  declare_places(builder, name + "_depth", zeros, space, roles.depth, views);
  if (!extents.empty()) builder.parameter(name + "_bounds", extents);
  const std::int64_t terms = extent_of(space, roles.depth);
  builder.parameter(name + "_terms", terms);
  builder.parameter(name + "_lines", extent_of(space, own));
  if (roles.points) {
    Ints step;
    for (const View& view : views) step.push_back(view.strides[*roles.points]);
    builder.parameter(name + "_tap", step);
  }
  builder.formats({dtype_name(factor.view.dtype)});
  return Key::object({{"name", name},
                      {"format", dtype_name(factor.view.dtype)},
                      {"size", size},
                      {"bounds", extents.size()},
                      {"across", across},
                      {"along_depth", along_depth},
                      {"spread", spread},
                      {"ragged", staging.ragged || any_size || terms % staging.depth != 0},
                      {"taps", roles.points ? space[*roles.points] : 1},
                      {"width", width},
                      {"depth", depth},
                      {"groups", staging.lines / 4},
                      {"blocks", blocks},
                      {"turns", ceil_div(blocks, staging.threads)}});
}

}  // namespace wgops::kernels
