#include "kernels/matmul/tiled.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

#include "core/shape.hpp"
#include "kernels/reduce/reduce.hpp"

namespace wgops::kernels {
namespace {

using Axes = std::vector<std::size_t>;

struct Roles {
  Axes batch, rows, columns, depth;
};

/// Unit axes have none.
Roles roles_of(const Product& product) {
  Roles roles;
  for (std::size_t axis = 0; axis < product.space.size(); ++axis) {
    if (product.space[axis] == 1) continue;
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

/// The most elements, of 4, 2 and 1, that lie next to each other wherever a run of them starts along `axes`.
/// The second number is what their addresses are a multiple of.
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

/// How an invocation loads the four lines (rows of `a`, columns of `b`) that it stages as a vector.
struct Loading {
  bool any_size;     ///< one shader serves every extent and alignment
  bool across;       ///< in one load
  bool along_depth;  ///< its neighbours take the next terms of the same lines
  bool spread;       ///< the lines lie a quarter of a tile apart, and its neighbours take those next to them
};

Loading loading_of(const Planner& planner, const Factor& factor, const Shape& space, const Roles& roles,
                   const Axes& own, bool any_size) {
  const bool across = !any_size && load_width(planner, factor, space, own) == 4;
  const bool along_depth =
      !across && inner_stride(factor.view, roles.depth) <= inner_stride(factor.view, own);
  return {any_size, across, along_depth, !across && !along_depth && planner.tunable("ORDER", 1) == 1};
}

/// Declares what matmul/factor.wgsl needs to stage `tile` of a factor's own rows or columns.
Key declare_factor(DispatchBuilder& builder, const std::string& name, const Factor& factor,
                   const Shape& space, const Roles& roles, const Axes& own, std::int64_t tile,
                   const Tiling& tiling, const Loading& loading) {
  const Planner& planner = builder.planner();
  const std::int64_t size = factor.view.element_bytes();
  const auto [any_size, across, along_depth, spread] = loading;
  // An invocation loads 4 rows at `depth` neighbouring places. Wider loads would leave some with none.
  const auto share = static_cast<std::uint64_t>(tile / 4 * tiling.depth / tiling.threads());
  const std::int64_t fair = std::max(static_cast<std::int64_t>(std::bit_floor(share)), 4 / size);
  const std::int64_t depth =
      across || any_size ? 1 : std::min(load_width(planner, factor, space, roles.depth), fair);
  const std::int64_t width = across ? 4 : depth;
  const std::int64_t blocks = tile / 4 * (tiling.depth / depth);

  std::vector<View> views{factor.view};
  const ByteRange range = factor.range(space);
  Ints origin{factor.view.offset -
              (width == 1 ? builder.float_reader(name, factor.view, range)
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
  builder.parameter(name + "_lines", extent_of(space, own));
  builder.formats({dtype_name(factor.view.dtype)});
  return Key::object({{"name", name},
                      {"format", dtype_name(factor.view.dtype)},
                      {"size", size},
                      {"bounds", extents.size()},
                      {"across", across},
                      {"along_depth", along_depth},
                      {"spread", spread},
                      {"width", width},
                      {"depth", depth},
                      {"groups", tile / 4},
                      {"blocks", blocks},
                      {"turns", ceil_div(blocks, tiling.threads())}});
}

/// Whether four neighbouring columns are always one aligned run of the output, and how aligned.
std::int64_t chunk_alignment(const Epilogue& epilogue, const Roles& roles) {
  const auto [run, alignment] = run_along({epilogue.output}, epilogue.space(), roles.columns);
  return run == 4 && alignment >= 4 ? alignment : 0;
}

/// Whether a copy of the map for each of a block's sums would overflow the instruction cache.
bool is_long(const Expression& map) {
  constexpr std::array<std::string_view, 8> kShort{"", "add", "sub", "mul", "cast", "relu", "min", "max"};
  return map.steps.size() > 12 || std::ranges::any_of(map.steps, [&](const Step& step) {
           return std::ranges::count(kShort, step.function) == 0;
         });
}

/// With several splits, the output is as many dense copies of the result.
void dispatch_one(Planner& planner, const Product& product, const Epilogue& epilogue, const Tiling& tiling) {
  DispatchBuilder builder(planner, "matmul/tiled.wgsl", epilogue.output.slot, planner.bakes());
  const Roles roles = roles_of(product);
  const ProductSizes sizes = sizes_of(product);
  const Shape& space = product.space;
  // In a batch, as in attention, every size may follow the length of a sentence.
  const bool any_size = sizes.batch > 1 && is_small_plain_product(planner, sizes);
  const Loading rows = loading_of(planner, product.a, space, roles, roles.rows, any_size);
  Loading columns = loading_of(planner, *product.b, space, roles, roles.columns, any_size);
  // Results are stored singly where the columns are spread, and so are spread where they must be stored
  // singly.
  const bool singles = planner.has_native(epilogue.output.dtype);
  const std::int64_t alignment =
      singles && (any_size || columns.spread) ? 0 : chunk_alignment(epilogue, roles);
  columns.spread = alignment == 0 && !columns.across && planner.tunable("ORDER", 1) == 1;
  const Key a = declare_factor(builder, "a", product.a, space, roles, roles.rows, tiling.rows, tiling, rows);
  const Key b =
      declare_factor(builder, "b", *product.b, space, roles, roles.columns, tiling.columns, tiling, columns);

  Axes order = roles.batch;
  for (const Axes* axes : {&roles.rows, &roles.columns})
    order.insert(order.end(), axes->begin(), axes->end());
  for (std::size_t axis = 0; axis < product.result_axes; ++axis) {
    if (space[axis] == 1) order.push_back(axis);
  }
  Epilogue stores = epilogue;
  stores.reorder(order);
  const std::int64_t split_bytes = tiling.splits > 1 ? volume(stores.space()) * 4 : 0;
  stores.map.insert_axis(0, tiling.splits);
  stores.output.strides.insert(stores.output.strides.begin(), split_bytes);
  const std::int64_t origin =
      declare_epilogue(builder, stores, DType::float32, {alignment > 0 ? 4 : 1},
                       alignment > 0 ? alignment : 4, {sizes.columns, sizes.rows, sizes.batch});
  const std::vector<View> output{epilogue.output};
  declare_places(builder, "output_batch", {origin}, space, roles.batch, output);
  declare_places(builder, "output_row", {0}, space, roles.rows, output);
  declare_places(builder, "output_column", {0}, space, roles.columns, output);

  const std::int64_t row_tiles = ceil_div(sizes.rows, tiling.rows);
  const std::int64_t column_tiles = ceil_div(sizes.columns, tiling.columns);
  builder.index_map("tile_of", {0, 0, 0, 0},
                    {{column_tiles, {tiling.columns, 0, 0, 0}},
                     {row_tiles, {0, tiling.rows, 0, 0}},
                     {tiling.splits, {0, 0, 1, 0}},
                     {sizes.batch, {0, 0, 0, 1}}},
                    Dividend::any);
  builder.parameter("depth", sizes.depth);
  builder.parameter("split", {tiling.split_depth(sizes.depth), split_bytes});
  builder.set({{"a_factor", a},
               {"b_factor", b},
               {"tile_depth", tiling.depth},
               {"ragged_depth", any_size || sizes.depth % tiling.depth != 0},
               {"loops_stores", is_long(epilogue.map)},
               {"block_rows", tiling.block_rows},
               {"block_columns", tiling.block_columns},
               {"down", tiling.rows / tiling.block_rows},
               {"across", tiling.columns / tiling.block_columns},
               {"slices", tiling.slices},
               {"buffers", tiling.buffers},
               {"vectors", tiling.workgroup_bytes() / 16}});
  builder.finish(sizes.batch * tiling.splits * row_tiles * column_tiles, tiling.threads());
}

}  // namespace

ProductSizes sizes_of(const Product& product) {
  const Roles roles = roles_of(product);
  const auto gathers = [&](const Factor& factor, const Axes& own) {
    return run_along(factor, product.space, own).first < 4 &&
           run_along(factor, product.space, roles.depth).first == 1;
  };
  return {extent_of(product.space, roles.batch), extent_of(product.space, roles.rows),
          extent_of(product.space, roles.columns), product.depth(),
          gathers(product.a, roles.rows) || gathers(*product.b, roles.columns)};
}

bool tiles_can_store(const Planner& planner, const Product& product, const Epilogue& epilogue) {
  return planner.has_native(epilogue.output.dtype) || chunk_alignment(epilogue, roles_of(product)) > 0;
}

void dispatch_tiles(Planner& planner, const Product& product, const Epilogue& epilogue, bool split) {
  const Tiling tiling = choose_tiling(planner, sizes_of(product), split && epilogue.dense());
  if (tiling.splits == 1) return dispatch_one(planner, product, epilogue, tiling);
  const Shape result = product.result();
  View parts = planner.temporary({DType::float32, {tiling.splits, volume(result)}});
  dispatch_one(planner, product, storing(parts, result), tiling);
  std::swap(parts.strides[0], parts.strides[1]);
  emit_reduce(planner, {Fold::add, load(parts, {volume(result), tiling.splits}), 1}, epilogue);
}

}  // namespace wgops::kernels
