// Picks a product's variant, and cuts it into dispatches that fit their bindings.
#include "kernels/matmul/product.hpp"

#include <algorithm>
#include <numeric>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/map.hpp"
#include "kernels/matmul/tiled.hpp"
#include "kernels/window/patch.hpp"
#include "kernels/window/window.hpp"

namespace wgops::kernels {
namespace {

/// The two factors, and the sums so far of a product that is cut along its depth.
constexpr std::int64_t kProductBindings = 3;
/// With no more rows than this, a tile would have nothing to reuse.
constexpr std::int64_t kStreamedRows = 1;

/// A tile of a convolution has as many columns at least. With fewer filters in a group, none is staged.
constexpr std::int64_t kMostDirectFilters = 8;
/// With more, a tile of a product reuses its loads enough.
constexpr std::int64_t kMostPatchFilters = 16;
/// The direct kernel waits for each load of a longer one, unless it unrolls them.
constexpr std::int64_t kShortSum = 64;
/// With fewer, long sums are better split among tiles.
constexpr std::int64_t kEnoughWindows = 1 << 15;
/// Winograd's rounding errors keep within a plain sum's bound only where many terms even them out.
constexpr std::int64_t kLeastPairedDepth = 96;
/// A pool's window of more taps is shared among invocations, if it has no padding.
constexpr std::int64_t kMostDirectTaps = 256;

enum class Kernel { tiles, split_tiles, pairs, windows, patches };

/// A part of a product. `earlier` holds the sums over the depth before its own.
struct ProductBox {
  Product product;
  Epilogue epilogue;
  std::optional<View> earlier = {};
};

std::optional<std::size_t> axis_to_cut(const Planner& planner, const ProductBox& box) {
  const Product& product = box.product;
  for (const Factor* factor : {&product.a, product.b ? &*product.b : nullptr}) {
    if (factor != nullptr && !planner.fits(factor->view.slot, factor->range(product.space)))
      return longest_axis(factor->view.strides, product.space);
  }
  if (box.earlier) {
    if (const auto axis = axis_to_cut(planner, load(*box.earlier, box.epilogue.space()))) return axis;
  }
  return axis_to_cut(planner, box.epilogue);
}

/// A part that was cut to fit a binding may have lost the axis.
std::optional<Winograd> winograd_for(const Product& product, Kernel kernel) {
  return kernel == Kernel::pairs ? find_winograd(product) : std::nullopt;
}

bool can_store(const Planner& planner, const Product& product, const Epilogue& epilogue, Kernel kernel) {
  if (kernel == Kernel::patches) return patches_can_store(planner, epilogue);
  return kernel == Kernel::windows
             ? windows_can_store(planner, epilogue)
             : tiles_can_store(planner, product, epilogue, winograd_for(product, kernel));
}

void emit_box(Planner& planner, const ProductBox& box, Kernel kernel);

/// Stores the sums whole, and leaves the epilogue to a map, which can write parts of words.
void emit_through_temporary(Planner& planner, const ProductBox& box, Kernel kernel) {
  const Epilogue sums = to_temporary(planner, box.product.result_dtype(), box.epilogue.space());
  emit_box(planner, {box.product, sums, box.earlier}, kernel);
  const bool small = volume(sums.space()) * box.epilogue.output.element_bytes() < kSmallOutputBytes;
  emit_map(planner, small ? "map_gather" : "map_runs",
           applied_to(box.epilogue, load(sums.output, sums.space())), box.epilogue.output);
}

void emit_depth_halves(Planner& planner, const ProductBox& box, std::size_t axis, Kernel kernel) {
  const Epilogue sums = to_temporary(planner, box.product.result_dtype(), box.epilogue.space());
  for (const auto& [start, count] : halves(box.product.space[axis])) {
    ProductBox part = box;
    part.product.slice(axis, start, count);
    if (start == 0) part.epilogue = sums;
    if (start > 0) part.earlier = sums.output;
    emit_box(planner, part, kernel);
  }
}

void dispatch_box(Planner& planner, const ProductBox& box, Kernel kernel) {
  Epilogue epilogue = box.epilogue;
  if (box.earlier) {
    const DType dtype = box.earlier->dtype;
    const std::vector<Expression> both{storing(*box.earlier, epilogue.space()).map,
                                       load(*box.earlier, epilogue.space())};
    epilogue.map = applied_to(epilogue, combine(box.product.fold == Fold::add ? "add" : "max", dtype, both));
  }
  // A part that was cut to fit a binding may have lost the axes that a patch spans.
  if (kernel == Kernel::patches && patch_fit(planner, box.product))
    return dispatch_patches(planner, box.product, epilogue);
  if (kernel >= Kernel::windows) return dispatch_windows(planner, box.product, epilogue);
  const std::optional<bool> split =
      kernel == Kernel::pairs ? std::nullopt : std::optional(kernel == Kernel::split_tiles);
  dispatch_tiles(planner, box.product, epilogue, winograd_for(box.product, kernel), split);
}

void emit_box(Planner& planner, const ProductBox& box, Kernel kernel) {
  const Shape& space = box.epilogue.space();
  if (!can_store(planner, box.product, box.epilogue, kernel) && box.epilogue.dense())
    return emit_through_temporary(planner, box, kernel);
  std::optional<std::size_t> axis = axis_to_cut(planner, box);
  if (!axis) return dispatch_box(planner, box, kernel);
  if (box.product.space[*axis] == 1)
    fail<Unsupported>("the device's binding limit is too small for one element");
  if (*axis >= space.size()) return emit_depth_halves(planner, box, *axis, kernel);

  const auto part_of = [&](std::int64_t start, std::int64_t count) {
    ProductBox part = box;
    part.product.slice(*axis, start, count);
    part.epilogue.slice(*axis, start, 1, count);
    if (part.earlier) part.earlier->offset += start * part.earlier->strides[*axis];
    return part;
  };
  const auto storable = [&](const auto& half) {
    const ProductBox part = part_of(half.first, half.second);
    return can_store(planner, part.product, part.epilogue, kernel);
  };
  // Narrow elements share words. Halves of the outermost axis lead to a dense box in the end.
  if (!std::ranges::all_of(halves(space[*axis]), storable)) {
    if (box.epilogue.dense()) return emit_through_temporary(planner, box, kernel);
    axis = longest_axis(dense_strides(space), space);
  }
  for (const auto& [start, count] : halves(space[*axis])) emit_box(planner, part_of(start, count), kernel);
}

void emit_streamed(Planner& planner, const Product& product, const Epilogue& epilogue) {
  std::vector<Expression> factors{load(product.a.view, product.space)};
  if (product.b) factors.push_back(load(product.b->view, product.space));
  for (Expression& factor : factors) {
    if (product.summing != Summing::real) factor = combine("cast", product.result_dtype(), {factor});
  }
  const Expression terms = combine(product.b ? "mul" : "cast", product.result_dtype(), factors);
  emit_reduce(planner, {product.fold, terms, product.result_axes}, epilogue);
}

/// Gives both the order of the output's memory.
void follow_output(Product& product, Epilogue& epilogue) {
  product.refine(epilogue.space());
  const std::vector<std::size_t> order = epilogue.output_order();
  product.reorder(order);
  epilogue.reorder(order);
}

/// With the factor that follows the output's innermost axis as `b`.
Product for_tiles(Product product) {
  if (!product.b->follows(product.result_axes - 1)) std::swap(product.a, *product.b);
  return product;
}

/// Whether the windows are too few and too long to be one invocation's each.
bool needs_split(const Product& product) {
  return product.b && product.depth() > kMostDirectTaps &&
         volume(product.result()) / window_fan(product) < kEnoughWindows;
}

bool windows_pay(const Product& product) {
  const std::int64_t fan = window_fan(product);
  if (needs_split(product)) return false;
  return fan == 1 || (fan <= kMostDirectFilters && window_reads_in_order(product) &&
                      (windows_slide(product) || product.depth() <= kShortSum));
}

bool patches_pay(const Product& product, const PatchFit& fit) {
  const std::int64_t fan = window_fan(product);
  if (!window_reads_in_order(product) || needs_split(product)) return false;
  if (fan > 1)
    return fit.overlap && fan <= kMostPatchFilters && fit.coverage > (fan <= kMostDirectFilters ? 0.4 : 0.6);
  // With one filter, only a long sum repays the staging, or loads that the direct kernel cannot share.
  return fit.coverage > 0.4 && (product.depth() > kShortSum || (fit.overlap && !windows_slide(product)));
}

/// The variants that apply, the best first.
std::vector<Candidate> candidates_for(const Planner& planner, const Product& product,
                                      const Epilogue& epilogue) {
  std::vector<Candidate> all;
  const auto offer = [&](bool preferred, const Candidate& candidate) {
    all.insert(preferred ? all.begin() : all.end(), candidate);
  };
  const bool dense = epilogue.dense();
  bool streams = product.depth() > kMostDirectTaps;
  if (product.b && (is_float(product.a.view.dtype) || product.summing != Summing::real)) {
    const Product tiles = for_tiles(product);
    const ProductSizes sizes = sizes_of(tiles, {});
    streams = std::min(sizes.rows, sizes.columns) <= kStreamedRows &&
              (!product.windowed || (streams && volume(product.result()) < kMostDirectTaps));
    if (dense || tiles_can_store(planner, tiles, epilogue, {}))
      offer(true, {"matmul_tiled", "each tile of the result reuses what it loads"});
    const Tiling tiling = choose_tiling(planner, sizes, dense ? std::nullopt : std::optional(false));
    if (dense)
      offer(tiling.splits > 1,
            {"matmul_split", "the tiles are too few to fill the GPU, so each sum is split"});
    if (const auto pairs = find_winograd(tiles);
        pairs && product.summing == Summing::real &&
        (dense || tiles_can_store(planner, tiles, epilogue, pairs))) {
      const bool pays =
          !is_small_plain_product(planner, sizes) && sizes.depth >= kLeastPairedDepth &&
          choose_tiling(planner, sizes_of(tiles, pairs), dense ? std::nullopt : std::optional(false))
                  .microseconds < tiling.microseconds;
      offer(pays, {"matmul_winograd", "two outputs of three taps take four products"});
    }
  }
  const bool in_floats = product.summing != Summing::whole;
  if (product.windowed && in_floats && (dense || windows_can_store(planner, epilogue)))
    offer(windows_pay(product), {"window_direct", "each input meets few filters"});
  if (const auto fit = patch_fit(planner, product);
      fit && in_floats && (dense || patches_can_store(planner, epilogue)))
    offer(patches_pay(product, *fit), {"window_patch", "the image is planar, and its windows overlap"});
  const bool bounded = !product.a.bounds.empty() || (product.b && !product.b->bounds.empty());
  if (dense && !bounded && product.fold != Fold::arg_max)
    offer(streams, {"matmul_stream", "no element is used twice, or they are integers"});
  return all;
}

void choose_and_emit(Planner& planner, Product product, Epilogue epilogue) {
  follow_output(product, epilogue);
  const std::vector<Candidate> candidates = candidates_for(planner, product, epilogue);
  const std::string_view family = product.b ? (product.windowed ? "convolution" : "matmul") : "pool";
  const std::string_view variant = planner.choose(
      fmt::format("{}, {}, for {}", family, dtype_name(product.a.view.dtype), candidates[0].variant),
      candidates);
  if (product.b) planner.stage().flops = 2 * volume(product.space);
  if (variant == "matmul_stream") return emit_streamed(planner, product, epilogue);
  if (variant == "window_patch") return emit_box(planner, {product, epilogue}, Kernel::patches);
  if (variant == "window_direct") return emit_box(planner, {product, epilogue}, Kernel::windows);
  if (variant == "matmul_winograd") return emit_box(planner, {for_tiles(product), epilogue}, Kernel::pairs);
  emit_box(planner, {for_tiles(product), epilogue},
           variant == "matmul_split" ? Kernel::split_tiles : Kernel::tiles);
}

}  // namespace

void sign(Signature& signature, const Factor& factor) {
  const auto& [view, bounds, inside] = factor;
  signature.add(view, bounds.size(), inside.begin, inside.end);
  for (const auto& [coordinate, extent] : bounds) signature.add(coordinate, extent);
}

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

DType Product::result_dtype() const {
  if (fold == Fold::arg_max) return DType::uint64;
  if (summing != Summing::real) return summing == Summing::whole ? DType::int32 : DType::float32;
  return b && !is_float(a.view.dtype) ? a.view.dtype : DType::float32;
}

void Product::refine(const Shape& finer) {
  const Shape from = result();
  const auto replace_front = [&](Ints& all, const Ints& front) {
    all.insert(all.erase(all.begin(), all.begin() + std::ssize(from)), front.begin(), front.end());
  };
  change_views([&](View& view) { replace_front(view.strides, spread_strides(view.strides, from, finer)); });
  replace_front(space, finer);
  result_axes = finer.size();
}

void Product::reorder(const std::vector<std::size_t>& order) {
  space = reordered(space, order);
  change_views([&](View& view) { view.strides = reordered(view.strides, order); });
}

void Product::slice(std::size_t axis, std::int64_t start, std::int64_t count) {
  space[axis] = count;
  change_views([&](View& view) { view.offset += start * view.strides[axis]; });
}

bool product_takes(const Planner& planner, Product product, Epilogue epilogue) {
  follow_output(product, epilogue);
  return has_bindings_for(planner, epilogue, kProductBindings) &&
         (epilogue.dense() || !candidates_for(planner, product, epilogue).empty());
}

void plan_product(Planner& planner, Product product, Epilogue epilogue) {
  const auto& [space, result_axes, a, b, windowed, fold, index_strides, summing, quantized] = product;
  Signature signature;
  signature.add(std::string_view("product"), space, result_axes, a, b, windowed, fold, index_strides, summing,
                quantized, epilogue);
  planner.plan_once(std::move(signature),
                    [&] { choose_and_emit(planner, std::move(product), std::move(epilogue)); });
}

}  // namespace wgops::kernels
