#include "kernels/window/window.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>

#include "core/shape.hpp"
#include "kernels/window/geometry.hpp"

namespace wgops::kernels {
namespace {

using WindowAxes = std::vector<std::size_t>;

/// An invocation's sums, beyond which too few invocations fit a multiprocessor.
constexpr std::int64_t kMostSums = 32;
constexpr std::int64_t kMostFan = 8;
/// Longer filters are not unrolled.
constexpr std::int64_t kMostSlidTaps = 11;
constexpr std::int64_t kMostUnrolledLoads = 130;
/// With fewer invocations, each does less.
constexpr std::int64_t kEnoughInvocations = 1 << 16;

/// The innermost whose windows overlap, but for the output's innermost, which neighbouring invocations share
/// out.
std::optional<Slide> find_slide(const Product& product) {
  for (std::size_t axis = product.result_axes - 1; axis-- > 0;) {
    const std::optional<Slide> slide = slide_along(product, axis);
    const std::int64_t taps = slide && slide->taps ? product.space[*slide->taps] : 1;
    if (taps > 1 && taps <= kMostSlidTaps && slide->stride < taps &&
        (slide->stride == 1 || slide->dilation <= 2))
      return slide;
  }
  return {};
}

/// Whether one load serves four lanes.
bool loads_vectors(const Planner& planner, const Factor& factor, const Product& product) {
  const std::size_t inner = product.result_axes - 1;
  const std::int64_t size = factor.view.element_bytes();
  const auto bounded = [&](const Bound& bound) { return bound.coordinate.strides[inner] != 0; };
  return product.space[inner] % 4 == 0 && factor.view.strides[inner] == size &&
         std::ranges::none_of(factor.bounds, bounded) &&
         chunk_start_alignment(factor.view, product.space, inner) >= 4 * size &&
         planner.reaches(factor.view.slot, factor.range(product.space), 4 * size);
}

/// How an invocation's outputs lie: so many along the innermost axis, the slide and the fan.
struct Block {
  std::int64_t lanes = 1;
  bool in_rows = true;  ///< false if its lanes may run on into the next row
  std::optional<Slide> slide = {};
  std::int64_t slid = 1;
  std::int64_t apart = 1;  ///< those along the slide: dilated windows overlap only with those a dilation away
  std::optional<std::size_t> fan = {};
  std::int64_t fanned = 1;
};

Block choose_block(const Planner& planner, const Product& product, const Epilogue& epilogue) {
  const std::int64_t least = std::max<std::int64_t>(4 / epilogue.output.element_bytes(), 1);
  const bool wide = loads_vectors(planner, product.a, product) && stores_rows_in_chunks(epilogue, 4);
  Block block{wide ? 4 : least};
  if (!stores_rows_in_chunks(epilogue, block.lanes) && planner.has_native(epilogue.output.dtype))
    block.lanes = 1;
  block.in_rows = stores_rows_in_chunks(epilogue, block.lanes);
  if (!block.in_rows) return block;
  block.fan = fan_axis(product);
  if (block.fan == product.result_axes - 1) block.fan.reset();
  if (block.fan) block.fanned = std::min({product.space[*block.fan], kMostFan, kMostSums / block.lanes});
  // Ties go to the first tap, so a search for a position takes them in order.
  if (product.fold != Fold::arg_max) block.slide = find_slide(product);
  if (!block.slide) return block;
  if (block.slide->stride == 1) block.apart = block.slide->dilation;
  const std::int64_t extent = ceil_div(product.space[block.slide->axis], block.apart);
  const std::int64_t invocations = volume(product.result()) / (block.lanes * block.fanned);
  const std::int64_t most =
      std::min({kMostSums / (block.lanes * block.fanned), 16 / block.lanes,
                (product.b ? 8 : 8 / block.slide->stride) / block.slide->stride,
                std::max<std::int64_t>(invocations / kEnoughInvocations, block.fan ? 2 : 1)});
  block.slid = ceil_div(extent, ceil_div(extent, planner.tunable("SLIDE", std::max<std::int64_t>(most, 1))));
  return block;
}

/// Declares what window/operand.wgsl needs.
Key declare_window_operand(DispatchBuilder& builder, const std::string& name, const Factor& factor,
                           const Product& product, const Block& block, const WindowAxes& rest,
                           const WindowAxes& looped) {
  const bool vectors = block.lanes == 4 && block.in_rows && loads_vectors(builder.planner(), factor, product);
  const bool shared = block.in_rows && !factor.follows(product.result_axes - 1);
  Key key = declare_window_factor(builder, name, factor, product.space, rest, looped, vectors);
  builder.parameter(name + "_fan", steps_along(factor, block.fan));
  // The image moves by one of its rows, and the filter by one of its taps.
  const Slide slide = block.slide.value_or(Slide{});
  builder.parameter(name + "_step",
                    steps_along(factor, slide.taps, &factor == &product.a ? slide.dilation : 1));
  key.add({{"vectors", vectors}, {"places", vectors || shared ? 1 : block.lanes}});
  return key;
}

}  // namespace

std::int64_t window_fan(const Product& product) {
  if (!fan_axis(product)) return 1;
  std::int64_t fan = 1;
  for (std::size_t axis = 0; axis < product.result_axes; ++axis)
    fan *= product.a.follows(axis) ? 1 : product.space[axis];
  return fan;
}

bool windows_slide(const Product& product) { return find_slide(product).has_value(); }

bool window_reads_in_order(const Product& product) {
  const std::int64_t stride = std::abs(product.a.view.strides[product.result_axes - 1]);
  return stride > 0 && stride <= 4 * product.a.view.element_bytes();
}

bool windows_can_store(const Planner& planner, const Epilogue& epilogue) {
  if (planner.has_native(epilogue.output.dtype)) return true;
  const std::int64_t lanes = std::max<std::int64_t>(4 / epilogue.output.element_bytes(), 1);
  return stores_rows_in_chunks(epilogue, lanes) || (epilogue.dense() && epilogue.output.offset % 4 == 0);
}

void dispatch_windows(Planner& planner, const Product& product, const Epilogue& epilogue) {
  DispatchBuilder builder(planner, "window/window.wgsl", epilogue.output.slot, planner.bakes());
  const Shape& space = product.space;
  const Block block = choose_block(planner, product, epilogue);
  const Slide slide = block.slide.value_or(Slide{space.size()});
  WindowAxes order;
  WindowAxes rest;
  WindowAxes looped;
  if (block.fan) order.push_back(*block.fan);
  if (block.slide) order.push_back(slide.axis);
  std::int64_t points = 1;
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    if (axis == block.fan || axis == slide.axis || axis == slide.taps) continue;
    (axis < product.result_axes ? rest : looped).push_back(axis);
    points *= axis < product.result_axes ? space[axis] : 1;
  }
  order.insert(order.end(), rest.begin(), rest.end());

  builder.library("floats");
  builder.set({{"image", declare_window_operand(builder, "image", product.a, product, block, rest, looped)}});
  if (product.b)
    builder.set(
        {{"filter", declare_window_operand(builder, "weights", *product.b, product, block, rest, looped)}});
  if (product.fold == Fold::arg_max) builder.parameter("index_strides", product.index_strides);
  const std::int64_t fan = block.fan ? space[*block.fan] : 1;
  const std::int64_t slid = block.slide ? space[slide.axis] : 1;
  Epilogue stores = epilogue;
  stores.reorder(order);
  const std::int64_t alignment =
      block.in_rows ? chunk_start_alignment(epilogue.output, epilogue.space(), product.result_axes - 1) : 4;
  const std::int64_t origin = declare_epilogue(builder, stores, product.result_dtype(), {block.lanes},
                                               block.lanes > 1 ? alignment : 4, {points, slid, fan});
  const Ints& strides = epilogue.output.strides;
  declare_places(builder, "output_rest", {origin}, space, rest, std::vector{epilogue.output});
  builder.parameter("output_steps",
                    {block.fan ? strides[*block.fan] : 0, block.slide ? strides[slide.axis] : 0});

  const std::int64_t taps = block.slide ? space[*slide.taps] : 1;
  // Invocations go through the output in its own order, so that those which share inputs run together.
  std::int64_t inside = 1;
  for (const std::size_t axis : rest) inside *= !block.slide || axis > slide.axis ? space[axis] : 1;
  const std::vector<MapAxis> blocks{
      {ceil_div(inside, block.lanes), {block.lanes, 0, 0}},
      {block.apart, {0, 1, 0}},
      {ceil_div(slid, block.slid * block.apart), {0, block.slid * block.apart, 0}},
      {ceil_div(fan, block.fanned), {0, 0, block.fanned}},
      {points / inside, {inside, 0, 0}}};
  std::int64_t invocations = 1;
  for (const MapAxis& axis : blocks) invocations *= axis.extent;
  builder.index_map("block_of", {0, 0, 0}, blocks, Dividend::any);
  builder.parameter("extents", {points, slid, fan});
  builder.parameter("invocations", invocations);
  builder.parameter("depth", product.depth() / taps);

  // For each row of the image that a block reads, the outputs and the taps that it meets.
  std::map<std::int64_t, std::vector<Ints>> uses;
  for (std::int64_t output = 0; output < block.slid; ++output) {
    for (std::int64_t tap = 0; tap < taps; ++tap)
      uses[output * block.apart * slide.stride + tap * slide.dilation].push_back({output, tap});
  }
  std::vector<Key> rows;
  rows.reserve(uses.size());
  for (const auto& [row, pairs] : uses)
    rows.push_back(Key::object({{"row", row}, {"first", pairs[0][0]}, {"uses", pairs}}));
  const std::int64_t turns = product.depth() / taps;
  builder.set(
      {{"fold", fold_name(product.fold)},
       {"lanes", block.lanes},
       {"whole", builder.baked() && slid % (block.slid * block.apart) == 0 && fan % block.fanned == 0},
       {"slid", block.slid},
       {"fanned", block.fanned},
       {"apart", block.apart},
       {"stride", slide.stride},
       {"taps", taps},
       {"rows", rows},
       {"unrolled", turns * std::ssize(rows) <= kMostUnrolledLoads ? turns : 0}});
  const std::int64_t threads = planner.workgroup_size(128);
  builder.finish(ceil_div(invocations, threads), threads);
}

}  // namespace wgops::kernels
