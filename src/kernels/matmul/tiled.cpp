#include "kernels/matmul/tiled.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/shape.hpp"
#include "kernels/matmul/factor.hpp"
#include "kernels/reduce/reduce.hpp"

namespace wgops::kernels {
namespace {

/// Whether a copy of the map for each of a block's sums would overflow the instruction cache.
bool is_long(const Expression& map) {
  constexpr std::array<std::string_view, 8> kShort{"", "add", "sub", "mul", "cast", "relu", "min", "max"};
  return map.steps.size() > 12 || std::ranges::any_of(map.steps, [&](const Step& step) {
           return std::ranges::count(kShort, step.function) == 0;
         });
}

/// The product as the kernel sums it: as it is, or over pairs of outputs.
struct Summed {
  Product product;
  Roles roles;

  Summed(const Product& given, const std::optional<Winograd>& winograd)
      : product(winograd ? winograd->paired(given) : given),
        roles(roles_of(product, winograd ? std::optional(winograd->taps + 1) : std::nullopt)) {}

  ProductSizes sizes() const {
    const Shape& space = product.space;
    const auto gathers = [&](const Factor& factor, const Axes& own) {
      return run_along(factor, space, own).first < 4 && run_along(factor, space, roles.depth).first == 1;
    };
    return {extent_of(space, roles.batch),      extent_of(space, roles.rows),
            extent_of(space, roles.columns),    extent_of(space, roles.depth),
            gathers(product.a, roles.rows),     gathers(*product.b, roles.columns),
            roles.points ? kWinogradPoints : 1, product.summing == Summing::halves};
  }
};

/// Declares the epilogue over the result's columns, rows and batches, and `output_batch`. With several
/// splits, the output is as many dense copies of the result.
void declare_stores(DispatchBuilder& builder, const Roles& roles, Epilogue stores, std::int64_t splits,
                    std::int64_t alignment) {
  const Shape space = stores.space();
  const std::vector<View> output{stores.output};
  Axes order = roles.batch;
  for (const Axes* axes : {&roles.rows, &roles.columns})
    order.insert(order.end(), axes->begin(), axes->end());
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    if (space[axis] == 1) order.push_back(axis);
  }
  stores.reorder(order);
  const std::int64_t split_bytes = splits > 1 ? volume(space) * 4 : 0;
  stores.map.insert_axis(0, splits);
  stores.output.strides.insert(stores.output.strides.begin(), split_bytes);
  const std::int64_t origin = declare_epilogue(
      builder, stores, DType::float32, {alignment > 0 ? 4 : 1}, alignment > 0 ? alignment : 4,
      {extent_of(space, roles.columns), extent_of(space, roles.rows), extent_of(space, roles.batch)});
  builder.parameter("split_bytes", split_bytes);
  declare_places(builder, "output_batch", {origin}, space, roles.batch, output);
  declare_places(builder, "output_row", {0}, space, roles.rows, output);
  declare_places(builder, "output_column", {0}, space, roles.columns, output);
}

/// Declares what matmul/winograd.wgsl needs to find a pair's results among the image's `lines`.
void declare_pairs(DispatchBuilder& builder, const Winograd& winograd, const Summed& summed,
                   const Axes& lines, const Epilogue& epilogue) {
  const Shape& space = epilogue.space();
  View line{.strides = Ints(space.size(), 0)};
  View place = line;
  place.strides[winograd.axis] = 1;
  std::int64_t count = 1;
  for (const std::size_t axis : std::views::reverse(lines))
    line.strides[axis] = std::exchange(count, count * space[axis]);
  std::vector<View> views{line, place, epilogue.output};
  Ints step;
  for (View& view : views) {
    step.push_back(winograd.dilation * view.strides[winograd.axis]);
    view = winograd.paired(view);
  }
  declare_places(builder, "pair_of", {0, 0, 0}, summed.product.space,
                 winograd.image_is_b ? summed.roles.columns : summed.roles.rows, views);
  builder.parameter("pair_step", step);
  builder.parameter("pair_extents", {count, space[winograd.axis]});
  builder.set({{"image_side", winograd.image_is_b ? 1 : 0}});
}

/// For a factor whose invocations each take `terms` of four lines.
Key blocks_key(const Staging& staging, std::int64_t terms, bool spread) {
  const std::int64_t blocks = staging.lines / 4 * (staging.depth / terms);
  return Key::object({{"spread", spread},
                      {"groups", staging.lines / 4},
                      {"blocks", blocks},
                      {"turns", ceil_div(blocks, staging.threads)}});
}

/// Declares `b` for quantized/factor.wgsl or quantized/halves.wgsl.
Key declare_quantized(DispatchBuilder& builder, const Product& product, const Staging& staging, bool spread) {
  const QuantizedMatrix& matrix = *product.quantized;
  declare_matrix(builder, matrix, 4);
  builder.parameter("b_lines", matrix.columns);
  return blocks_key(staging, product.summing == Summing::halves ? 16 / matrix.bits : 4, spread);
}

/// Declares `a` for quantized/halves.wgsl.
Key declare_halves(DispatchBuilder& builder, const Product& product, const ProductSizes& sizes,
                   const Staging& staging) {
  const View& rows = product.a.view;
  builder.parameter("a",
                    (rows.offset - builder.bind("a", rows.slot, reach(rows, product.space), "vec4u")) / 16);
  builder.parameter("a_lines", sizes.rows);
  builder.parameter("a_terms", sizes.depth);
  return blocks_key(staging, 4, false);
}

void dispatch_one(Planner& planner, const Product& product, const std::optional<Winograd>& winograd,
                  const Epilogue& epilogue, const Tiling& tiling) {
  DispatchBuilder builder(planner, "matmul/tiled.wgsl", epilogue.output.slot, planner.bakes());
  const Roles results = roles_of(product);
  const Summed summed(product, winograd);
  const Roles& roles = summed.roles;
  const ProductSizes sizes = summed.sizes();
  // In a batch, as in attention, every size may follow the length of a sentence.
  const bool any_size = sizes.batch > 1 && is_small_plain_product(planner, sizes);
  const auto space_of = [&](bool b) {
    Shape space = summed.product.space;
    if (winograd && winograd->image_is_b != b) space[*roles.points] = product.space[winograd->taps];
    return space;
  };
  const Loading rows(planner, summed.product.a, space_of(false), roles, roles.rows, any_size);
  Loading columns(planner, *summed.product.b, space_of(true), roles, roles.columns, any_size);
  // Results are stored singly where the columns are spread, and so are spread where they must be stored
  // singly.
  const bool singly = planner.has_native(epilogue.output.dtype) &&
                      (any_size || columns.spread || (winograd && winograd->image_is_b));
  const std::int64_t alignment = singly ? 0 : chunk_alignment(epilogue, results.columns);
  columns.spread = alignment == 0 && !columns.across;
  const Staging a_staging{tiling.rows, tiling.depth, tiling.threads(), false};
  const Key a = sizes.halves ? declare_halves(builder, product, sizes, a_staging)
                             : declare_factor(builder, "a", rows, roles, a_staging);
  const Staging b_staging{tiling.columns, tiling.depth, tiling.threads(), false};
  const Key b = product.quantized ? declare_quantized(builder, product, b_staging, columns.spread)
                                  : declare_factor(builder, "b", columns, roles, b_staging);
  declare_stores(builder, results, epilogue, tiling.splits, alignment);
  if (winograd)
    declare_pairs(builder, *winograd, summed, winograd->image_is_b ? results.columns : results.rows,
                  epilogue);

  const std::int64_t row_tiles = ceil_div(sizes.rows, tiling.rows);
  const std::int64_t column_tiles = ceil_div(sizes.columns, tiling.columns);
  builder.index_map("tile_of", {0, 0, 0, 0},
                    {{column_tiles, {tiling.columns, 0, 0, 0}},
                     {row_tiles, {0, tiling.rows, 0, 0}},
                     {tiling.splits, {0, 0, 1, 0}},
                     {sizes.batch, {0, 0, 0, 1}}},
                    Dividend::any);
  builder.parameter("split_depth", tiling.split_depth(sizes.depth));
  builder.set({{"a_factor", a},
               {"b_factor", b},
               {"quantized", product.quantized.has_value()},
               {"whole", product.summing == Summing::whole},
               {"halves", sizes.halves},
               {"tile_depth", tiling.depth},
               {"loops_stores", is_long(epilogue.map)},
               {"block_rows", tiling.block_rows},
               {"block_columns", tiling.block_columns},
               {"down", tiling.rows / tiling.block_rows},
               {"across", tiling.columns / tiling.block_columns},
               {"slices", tiling.slices},
               {"points", tiling.points},
               {"buffers", tiling.buffers},
               {"traded", tiling.traded_sums()},
               {"lines", tiling.lines()},
               {"pitch", tiling.pitch()}});
  builder.finish(sizes.batch * tiling.splits * row_tiles * column_tiles, tiling.threads());
}

}  // namespace

ProductSizes sizes_of(const Product& product, const std::optional<Winograd>& winograd) {
  return Summed(product, winograd).sizes();
}

bool tiles_can_store(const Planner& planner, const Product& product, const Epilogue& epilogue,
                     const std::optional<Winograd>& winograd) {
  if (planner.has_native(epilogue.output.dtype)) return true;
  return !(winograd && winograd->image_is_b) && chunk_alignment(epilogue, roles_of(product).columns) > 0;
}

void dispatch_tiles(Planner& planner, const Product& product, const Epilogue& epilogue,
                    const std::optional<Winograd>& winograd, std::optional<bool> split) {
  const Tiling tiling = choose_tiling(planner, sizes_of(product, winograd), epilogue.dense() ? split : false);
  if (tiling.splits == 1) return dispatch_one(planner, product, winograd, epilogue, tiling);
  const Shape result = product.result();
  View parts = planner.temporary({product.result_dtype(), {tiling.splits, volume(result)}});
  dispatch_one(planner, product, winograd, storing(parts, result), tiling);
  std::swap(parts.strides[0], parts.strides[1]);
  emit_reduce(planner, {Fold::add, load(parts, {volume(result), tiling.splits}), 1}, epilogue);
}

}  // namespace wgops::kernels
