#include "kernels/window/patch.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/shape.hpp"
#include "kernels/window/geometry.hpp"

namespace wgops::kernels {
namespace {

/// More would not be unrolled in reasonable time.
constexpr std::int64_t kMostPatchTaps = 49;
/// An invocation's loads that are in flight while it sums.
constexpr std::int64_t kPatchLoads = 16;
/// About so many of an invocation's multiply-adds lie between two barriers.
constexpr std::int64_t kPatchSums = 600;
/// Invocations side by side in a plane, whose loads and stores are then a cache line long.
constexpr std::int64_t kPatchWidth = 32;
/// Fewer workgroups than this would leave multiprocessors idle.
constexpr std::int64_t kEnoughPatches = 128;

/// One of the two axes that a patch spans.
struct PatchAxis {
  std::optional<Slide> slide = {};
  std::int64_t outputs = 1;
  std::int64_t taps = 1;
  std::int64_t threads = 1;
  std::int64_t each = 1;  ///< the outputs of one invocation

  std::int64_t apart = 1;  ///< a tile's outputs: dilated windows overlap only with those a dilation away

  std::int64_t stride() const { return slide ? slide->stride : 1; }
  std::int64_t dilation() const { return slide ? slide->dilation / apart : 1; }
  std::int64_t tile() const { return threads * each; }
  std::int64_t tiles() const { return apart * ceil_div(outputs, apart * tile()); }
  std::int64_t inputs(std::int64_t count) const {
    return (count - 1) * stride() + (taps - 1) * dilation() + 1;
  }
};

struct Patching {
  PatchAxis x;
  PatchAxis y;
  std::int64_t lanes = 1;
  std::optional<std::size_t> fan = {};
  std::int64_t filters = 1;
  std::int64_t fanned = 1;      ///< the filters of one invocation
  std::int64_t fan_groups = 1;  ///< invocations that share a place
  std::int64_t turns = 1;       ///< of the other summed axes, such as the input's channels
  std::int64_t staged = 1;      ///< so many of them at a time

  std::int64_t threads() const { return x.threads * y.threads * fan_groups; }
  std::int64_t patch() const { return x.inputs(x.tile()) * y.inputs(y.tile()); }
  std::int64_t filter_vectors() const { return fan_groups * ceil_div(fanned, 4) * x.taps * y.taps; }
  std::int64_t fan_tiles() const { return ceil_div(filters, fanned * fan_groups); }
};

/// The least that cuts `count` into as few parts as `most` does.
std::int64_t even_part(std::int64_t count, std::int64_t most) {
  return ceil_div(count, ceil_div(count, std::max<std::int64_t>(most, 1)));
}

std::optional<Patching> choose_patching(const Planner& planner, const Product& product, std::int64_t lanes) {
  if (product.fold == Fold::arg_max || (product.b && !product.b->bounds.empty())) return {};
  const auto axis_at = [&](std::size_t axis, std::optional<std::size_t> taken) {
    const std::optional<Slide> slide = slide_along(product, axis, taken);
    return slide ? PatchAxis{slide, product.space[axis], slide->taps ? product.space[*slide->taps] : 1}
                 : PatchAxis{};
  };
  Patching p{.x = axis_at(product.result_axes - 1, {}), .lanes = lanes, .fan = fan_axis(product)};
  if (!p.x.slide) return {};
  if (product.result_axes > 1) p.y = axis_at(product.result_axes - 2, p.x.slide->taps);
  if (p.y.taps == 1 && p.x.outputs >= 8 * kPatchWidth) p.y = {};
  if (p.y.stride() == 1) p.y.apart = p.y.dilation();
  if (p.x.taps * p.y.taps > kMostPatchTaps) return {};
  p.turns = product.depth() / (p.x.taps * p.y.taps);
  p.filters = p.fan ? product.space[*p.fan] : 1;
  p.fanned = even_part(p.filters, 8);

  const std::int64_t planes = volume(product.result()) / (p.x.outputs * p.y.outputs * p.filters);
  const std::int64_t room = planner.limits().max_workgroup_bytes;
  // Small patches leave room for more workgroups, which hide the waits of a long sum.
  std::int64_t outputs = planner.tunable("SLIDE", p.filters > 1 && p.turns > 4 ? 4 : 8);
  std::int64_t most = planner.workgroup_size(128);
  for (; most > 0; (outputs > 2 * lanes ? outputs : most) /= 2) {
    p.fan_groups =
        even_part(ceil_div(p.filters, p.fanned), std::min(planner.tunable("FAN_GROUPS", 4), most / 16));
    const std::int64_t each = std::max<std::int64_t>(outputs / lanes, 1);
    // With one axis, an invocation's outputs lie a whole row of invocations apart.
    p.x.each = lanes * (p.y.slide ? 1 : each);
    p.x.threads = even_part(ceil_div(p.x.outputs, p.x.each),
                            std::min(most / p.fan_groups, p.y.slide ? kPatchWidth : most));
    const std::int64_t rows =
        even_part(ceil_div(p.y.outputs, p.y.apart), most / (p.fan_groups * p.x.threads) * each);
    p.y.each = even_part(rows, each);
    p.y.threads = ceil_div(rows, p.y.each);
    const std::int64_t bytes = 4 * p.patch() + (product.b ? 16 * p.filter_vectors() : 0);
    const std::int64_t loads = ceil_div(p.patch(), p.threads()) +
                               (product.b ? 4 * ceil_div(p.filter_vectors(), p.threads()) / 2 : 0);
    const bool idle =
        planes * p.fan_tiles() * p.x.tiles() * p.y.tiles() < kEnoughPatches && outputs > 2 * lanes;
    if (bytes > room || idle || (loads > 3 * kPatchLoads && outputs > 2 * lanes)) continue;
    if (loads > 4 * kPatchLoads) return {};
    const std::int64_t sums = p.x.taps * p.y.taps * p.x.each * p.y.each * p.fanned;
    const std::int64_t turns =
        std::max<std::int64_t>(std::min(2 * kPatchLoads / loads, kPatchSums / sums), 1);
    p.staged = even_part(p.turns, std::min(planner.tunable("TURNS", turns), room / bytes));
    return p;
  }
  return {};
}

/// For each place in the patch that an invocation reads, from its own first one, the outputs and the taps
/// there.
std::vector<Key> patch_reads(const Patching& p) {
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<Ints>> uses;
  for (std::int64_t output = 0; output < p.y.each * p.x.each; ++output) {
    const std::int64_t along = output % p.x.each;
    const std::int64_t column = along / p.lanes * p.lanes * p.x.threads + along % p.lanes;
    for (std::int64_t tap = 0; tap < p.y.taps * p.x.taps; ++tap) {
      uses[{column * p.x.stride() + tap % p.x.taps * p.x.dilation(),
            output / p.x.each * p.y.stride() + tap / p.x.taps * p.y.dilation()}]
          .push_back({output, tap});
    }
  }
  std::vector<Key> reads;
  reads.reserve(uses.size());
  for (const auto& [place, pairs] : uses)
    reads.push_back(
        Key::object({{"offset", place.second * p.x.inputs(p.x.tile()) + place.first}, {"uses", pairs}}));
  return reads;
}

}  // namespace

std::optional<PatchFit> patch_fit(const Planner& planner, const Product& product) {
  if (!product.windowed) return {};
  const std::optional<Patching> p = choose_patching(planner, product, 1);
  if (!p || !choose_patching(planner, product, 2)) return {};
  const std::int64_t computed = p->x.tiles() * p->y.tiles() * p->fan_tiles() * round_up(p->threads(), 32) *
                                p->x.each * p->y.each * p->fanned;
  return PatchFit{
      static_cast<double>(p->x.outputs * p->y.outputs * p->filters) / static_cast<double>(computed),
      p->x.taps * p->y.taps > p->x.stride() * p->y.stride()};
}

bool patches_can_store(const Planner& planner, const Epilogue& epilogue) {
  return planner.has_native(epilogue.output.dtype) ||
         (epilogue.output.element_bytes() == 2 && stores_rows_in_chunks(epilogue, 2));
}

void dispatch_patches(Planner& planner, const Product& product, const Epilogue& epilogue) {
  DispatchBuilder builder(planner, "window/patch.wgsl", epilogue.output.slot, planner.bakes());
  const Patching p =
      choose_patching(planner, product, planner.has_native(epilogue.output.dtype) ? 1 : 2).value();
  const Shape& space = product.space;
  const std::optional<std::size_t> x = p.x.slide->axis;
  const std::optional<std::size_t> y = p.y.slide ? std::optional(p.y.slide->axis) : std::nullopt;
  const std::optional<std::size_t> y_taps = p.y.slide ? p.y.slide->taps : std::nullopt;
  std::vector<std::size_t> planes;
  std::vector<std::size_t> looped;
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    if (axis != x && axis != y && axis != p.fan && axis != p.x.slide->taps && axis != y_taps)
      (axis < product.result_axes ? planes : looped).push_back(axis);
  }
  const auto stride = [](const View& view, std::optional<std::size_t> axis) {
    return axis ? view.strides[*axis] : 0;
  };

  builder.library("floats");
  const Key image = declare_window_factor(builder, "image", product.a, space, planes, looped, false);
  builder.parameter("image_column", steps_along(product.a, x, p.x.stride()));
  builder.parameter("image_row", steps_along(product.a, y, p.y.stride()));
  builder.parameter("image_extents",
                    {p.x.inputs(p.x.outputs), p.y.inputs(p.y.outputs) + (p.y.taps - 1) * (p.y.apart - 1)});
  if (product.b) {
    const View& view = product.b->view;
    builder.set(
        {{"filter", declare_window_factor(builder, "weights", *product.b, space, planes, looped, false)}});
    builder.parameter("weights_steps",
                      {stride(view, p.x.slide->taps), stride(view, y_taps), stride(view, p.fan)});
  }
  std::vector<std::size_t> order = planes;
  for (const std::optional<std::size_t> axis : {p.fan, y, x}) {
    if (axis) order.push_back(*axis);
  }
  Epilogue stores = epilogue;
  stores.reorder(order);
  const View& output = epilogue.output;
  const std::int64_t count = volume(product.result()) / (p.x.outputs * p.y.outputs * p.filters);
  const std::int64_t origin = declare_epilogue(builder, stores, DType::float32, {p.lanes}, 4,
                                               {p.x.outputs, p.y.outputs, p.filters, count});
  declare_places(builder, "output_plane", {origin}, space, planes, std::vector{output});
  builder.parameter("output_steps", {stride(output, x), stride(output, y), stride(output, p.fan)});
  builder.parameter("extents", {p.x.outputs, p.y.outputs, p.filters});
  builder.parameter("turns", p.turns);
  builder.index_map("tile_of", {0, 0, 0, 0},
                    {{p.fan_tiles(), {0, 0, p.fanned * p.fan_groups, 0}},
                     {p.x.tiles(), {p.x.tile(), 0, 0, 0}},
                     {p.y.apart, {0, 1, 0, 0}},
                     {p.y.tiles() / p.y.apart, {0, p.y.apart * p.y.tile(), 0, 0}},
                     {count, {0, 0, 0, 1}}},
                    Dividend::any);
  const auto axis_key = [](const PatchAxis& axis) {
    return Key::object({{"threads", axis.threads},
                        {"each", axis.each},
                        {"apart", axis.apart},
                        {"taps", axis.taps},
                        {"stride", axis.stride()},
                        {"inputs", axis.inputs(axis.tile())}});
  };
  builder.set({{"image", image},
               {"fold", fold_name(product.fold)},
               {"x", axis_key(p.x)},
               {"y", axis_key(p.y)},
               {"lanes", p.lanes},
               {"fanned", p.fanned},
               {"fan_groups", p.fan_groups},
               {"staged", p.staged},
               {"ragged_turns", p.turns % p.staged != 0},
               {"reads", patch_reads(p)}});
  builder.finish(count * p.fan_tiles() * p.x.tiles() * p.y.tiles(), p.threads());
}

}  // namespace wgops::kernels
