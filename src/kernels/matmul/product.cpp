// Picks a product's variant, and cuts it into dispatches that fit their bindings.
#include "kernels/matmul/product.hpp"

#include <algorithm>
#include <numeric>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/map.hpp"
#include "kernels/matmul/tiled.hpp"
#include "kernels/reduce/reduce.hpp"

namespace wgops::kernels {
namespace {

/// The two factors, and the sums so far of a product that is cut along its depth.
constexpr std::int64_t kProductBindings = 3;
/// With no more rows than this, a tile would have nothing to reuse.
constexpr std::int64_t kStreamedRows = 1;

Expression given_plus(const View& earlier, const Shape& space) {
  const Expression given = of_leaf(make_leaf(Leaf::Kind::given, DType::float32, space), space);
  return combine("add", DType::float32, {given, load(earlier, space)});
}

/// A part of a product. `earlier` holds the sums over the depth before its own.
struct ProductBox {
  Product product;
  Epilogue epilogue;
  std::optional<View> earlier = {};
};

std::optional<std::size_t> axis_to_cut(const Planner& planner, const ProductBox& box) {
  const Product& product = box.product;
  for (const Factor* factor : {&product.a, &product.b}) {
    if (!planner.fits(factor->view.slot, factor->range(product.space)))
      return longest_axis(factor->view.strides, product.space);
  }
  if (box.earlier) {
    if (const auto axis = axis_to_cut(planner, load(*box.earlier, box.epilogue.space()))) return axis;
  }
  return axis_to_cut(planner, box.epilogue);
}

void emit_tiled(Planner& planner, const ProductBox& box, bool split);

/// Stores the sums as float32, and leaves the epilogue to a map, which can write parts of words.
void emit_through_temporary(Planner& planner, const ProductBox& box, bool split) {
  const Epilogue sums = to_temporary(planner, DType::float32, box.epilogue.space());
  emit_tiled(planner, {box.product, sums, box.earlier}, split);
  const bool small = volume(sums.space()) * box.epilogue.output.element_bytes() < kSmallOutputBytes;
  emit_map(planner, small ? "map_gather" : "map_runs",
           applied_to(box.epilogue, load(sums.output, sums.space())), box.epilogue.output);
}

void emit_depth_halves(Planner& planner, const ProductBox& box, std::size_t axis, bool split) {
  const Epilogue sums = to_temporary(planner, DType::float32, box.epilogue.space());
  for (const auto& [start, count] : halves(box.product.space[axis])) {
    ProductBox part = box;
    part.product.slice(axis, start, count);
    if (start == 0) part.epilogue = sums;
    if (start > 0) part.earlier = sums.output;
    emit_tiled(planner, part, split);
  }
}

void emit_tiled(Planner& planner, const ProductBox& box, bool split) {
  const Shape& space = box.epilogue.space();
  if (!tiles_can_store(box.product, box.epilogue)) return emit_through_temporary(planner, box, split);
  std::optional<std::size_t> axis = axis_to_cut(planner, box);
  if (!axis) {
    Epilogue epilogue = box.epilogue;
    if (box.earlier) epilogue.map = applied_to(epilogue, given_plus(*box.earlier, space));
    return dispatch_tiles(planner, box.product, epilogue, split);
  }
  if (box.product.space[*axis] == 1)
    fail<Unsupported>("the device's binding limit is too small for one element");
  if (*axis >= space.size()) return emit_depth_halves(planner, box, *axis, split);
  // Narrow elements are stored four at a time.
  if (*axis + 1 == space.size() && space.back() <= 4 && box.epilogue.output.element_bytes() < 4) {
    if (volume(space) == space.back()) return emit_through_temporary(planner, box, split);
    axis = longest_axis(dense_strides(space), space);
  }
  for (const auto& [start, count] : halves(space[*axis])) {
    ProductBox part = box;
    part.product.slice(*axis, start, count);
    part.epilogue.slice(*axis, start, 1, count);
    if (part.earlier) part.earlier->offset += start * part.earlier->strides[*axis];
    emit_tiled(planner, part, split);
  }
}

void emit_streamed(Planner& planner, const Product& product, const Epilogue& epilogue) {
  const Expression terms =
      combine("mul", product.result_dtype(),
              {load(product.a.view, product.space), load(product.b.view, product.space)});
  emit_reduce(planner, {Fold::add, terms, product.result_axes}, epilogue);
}

/// Gives both the order of the output's memory, with the factor that follows its innermost axis as `b`.
void follow_output(Product& product, Epilogue& epilogue) {
  product.refine(epilogue.space());
  const std::vector<std::size_t> order = epilogue.output_order();
  product.reorder(order);
  epilogue.reorder(order);
  if (!product.b.follows(order.size() - 1)) std::swap(product.a, product.b);
}

}  // namespace

ByteRange Factor::range(const Shape& space) const {
  const ByteRange all = reach(view, space);
  if (bounds.empty()) return all;
  // A box that lies wholly in the padding still binds an element.
  const std::int64_t size = view.element_bytes();
  const std::int64_t begin = std::clamp(all.begin, inside.begin, inside.end - size);
  return {begin, std::clamp(all.end, begin + size, inside.end)};
}

bool Factor::follows(std::size_t axis) const {
  return view.strides[axis] != 0 ||
         std::ranges::any_of(bounds, [&](const Bound& bound) { return bound.coordinate.strides[axis] != 0; });
}

Shape Product::result() const {
  return {space.begin(), space.begin() + static_cast<std::ptrdiff_t>(result_axes)};
}

DType Product::result_dtype() const { return is_float(a.view.dtype) ? DType::float32 : a.view.dtype; }

void Product::refine(const Shape& finer) {
  const Shape from = result();
  const auto replace_front = [&](Ints& all, const Ints& front) {
    all.insert(all.erase(all.begin(), all.begin() + std::ssize(from)), front.begin(), front.end());
  };
  for (Factor* factor : {&a, &b})
    factor->change_views(
        [&](View& view) { replace_front(view.strides, spread_strides(view.strides, from, finer)); });
  replace_front(space, finer);
  result_axes = finer.size();
}

void Product::reorder(const std::vector<std::size_t>& order) {
  space = reordered(space, order);
  for (Factor* factor : {&a, &b})
    factor->change_views([&](View& view) { view.strides = reordered(view.strides, order); });
}

void Product::slice(std::size_t axis, std::int64_t start, std::int64_t count) {
  space[axis] = count;
  for (Factor* factor : {&a, &b})
    factor->change_views([&](View& view) { view.offset += start * view.strides[axis]; });
}

bool product_takes(const Planner& planner, const Product& product, const Epilogue& epilogue) {
  Product own = product;
  Epilogue stores = epilogue;
  follow_output(own, stores);
  return has_bindings_for(planner, epilogue, kProductBindings) &&
         (stores.dense() || (is_float(product.a.view.dtype) && tiles_can_store(own, stores)));
}

void plan_product(Planner& planner, Product product, Epilogue epilogue) {
  follow_output(product, epilogue);
  const ProductSizes sizes = sizes_of(product);
  const bool floats = is_float(product.a.view.dtype);
  const bool windowed = !product.a.bounds.empty() || !product.b.bounds.empty();
  const bool few_rows = std::min(sizes.rows, sizes.columns) <= kStreamedRows;

  std::vector<Candidate> candidates;
  bool splits = false;
  if (floats) {
    splits = epilogue.dense() && choose_tiling(planner, sizes, {}).splits > 1;
    candidates.push_back({"matmul_tiled", "each tile of the result reuses what it loads"});
    if (epilogue.dense()) {
      candidates.insert(splits ? candidates.begin() : candidates.end(),
                        {"matmul_split", "the tiles are too few to fill the GPU, so each sum is split"});
    }
  }
  if (!windowed && epilogue.dense()) {
    candidates.insert(few_rows ? candidates.begin() : candidates.end(),
                      {"matmul_stream", floats ? "with one row, each element is used once"
                                               : "integers are summed exactly, one product at a time"});
  }
  const std::string_view tiles = few_rows ? "one row" : (splits ? "few tiles" : "many tiles");
  const std::string_view variant = planner.choose(
      fmt::format("{}, {}, {}", windowed ? "convolution" : "matmul", dtype_name(product.a.view.dtype), tiles),
      candidates);
  planner.stage().flops = 2 * volume(product.space);
  if (variant == "matmul_stream") return emit_streamed(planner, product, epilogue);
  emit_tiled(planner, {product, epilogue}, variant == "matmul_split");
}

}  // namespace wgops::kernels
