#include <algorithm>

#include "core/shape.hpp"
#include "kernels/dispatch_builder.hpp"
#include "kernels/permute/tile_shape.hpp"

namespace wgops::kernels {
namespace {

/// With more, an H100 holds too few workgroups to hide the barrier. Baked shaders spend less on each tile.
constexpr std::int64_t kTileBytes = 7168;
constexpr std::int64_t kBakedTileBytes = 5120;
/// For short, odd axes, which can leave a smaller tile mostly overlap.
constexpr std::int64_t kRoomyTileBytes = 9216;
constexpr double kRoomyGain = 1.25;
constexpr std::int64_t kMaxUnroll = 20;
constexpr std::int64_t kLoopUnroll = 4;

/// The axes that tiles cut: the last of the input's run and the last of the output's. Either may be missing.
class Cuts {
 public:
  Cuts(const Permutation& p, const TileShape& tile) : p_(p), tile_(tile) {
    for (const TileSide* side : {&tile.input, &tile.output}) {
      const bool cut =
          !side->run_axes.empty() && tile.steps[side->run_axes.back()] < p.shape[side->run_axes.back()];
      axes_.push_back(cut ? side->run_axes.back() : p.shape.size());
    }
  }

  bool has(std::size_t side) const { return axes_[side] < p_.shape.size(); }
  std::size_t axis(std::size_t side) const { return axes_[side]; }
  std::int64_t length(std::size_t side) const { return has(side) ? p_.shape[axis(side)] : 1; }
  std::int64_t extent(std::size_t side) const { return has(side) ? tile_.extents[axis(side)] : 1; }
  std::int64_t step(std::size_t side) const { return has(side) ? tile_.steps[axis(side)] : 1; }

  /// A side's rows, as a fixed count plus a count for each step that the tile has along the other side's cut.
  Ints rows(const TileSide& own, std::size_t other) const {
    const bool cut = !own.row_axes.empty() && own.row_axes.back() == axis(other);
    return cut ? Ints{0, own.rows / extent(other)} : Ints{own.rows, 0};
  }

 private:
  const Permutation& p_;
  const TileShape& tile_;
  std::vector<std::size_t> axes_;
};

/// Tiles as axes, with strides for: input address, output address, start along each cut. Tiles that share
/// cache lines are near each other in this order.
std::vector<MapAxis> grid_axes(const Permutation& p, const TileShape& tile, const Cuts& cuts,
                               bool input_first) {
  std::vector<std::size_t> order = input_first ? p.input_order() : p.output_order();
  for (const std::size_t side : {input_first ? 1 : 0, input_first ? 0 : 1}) {
    std::ranges::stable_partition(order, [&](std::size_t axis) { return axis == cuts.axis(side); });
  }
  std::vector<MapAxis> axes;
  for (const std::size_t axis : order) {
    const std::int64_t step = tile.steps[axis];
    if (step == p.shape[axis]) continue;
    axes.push_back({ceil_div(p.shape[axis], step),
                    {step * p.input.strides[axis], step * p.output.strides[axis],
                     axis == cuts.axis(0) ? step : 0, axis == cuts.axis(1) ? step : 0}});
  }
  return axes;
}

/// `strides` gives each axis's components. Axes that run on in every component are merged.
template <class Strides>
std::vector<MapAxis> tile_axes(const TileShape& tile, const std::vector<std::size_t>& order,
                               Strides strides) {
  std::vector<MapAxis> axes;
  for (const std::size_t axis : order) {
    if (tile.extents[axis] == 1) continue;
    const MapAxis next{tile.extents[axis], strides(axis)};
    if (!axes.empty() &&
        std::ranges::equal(axes.back().strides, next.strides,
                           [&](std::int64_t a, std::int64_t b) { return a * axes.back().extent == b; })) {
      axes.back().extent *= next.extent;
    } else {
      axes.push_back(next);
    }
  }
  return axes;
}

/// How invocations share out a side's words.
Key declare_passes(DispatchBuilder& builder, const std::string& name, const TileSide& side,
                   const std::vector<MapAxis>& rows, std::int64_t threads) {
  const std::int64_t passes = side.passes(threads);
  const bool unrolled = builder.baked() && passes <= kMaxUnroll;
  // A plain call finds words one way, so that its shader does not depend on the extents.
  const std::int64_t sets = builder.baked() ? side.sets(threads) : 0;
  builder.divisor(name + "_run_words", side.run_words, Dividend::small);
  builder.index_map(name + "_row", {0, 0}, rows, Dividend::small);

  // Where each turn is a whole number of words on from the last, on both sides, addresses are found only
  // once.
  Ints turn{0, 0};
  if (rows.size() == 1) turn = {sets * rows[0].strides[0], sets * rows[0].strides[1]};
  const bool even = sets > 0 && rows.size() == 1 && turn[0] % 4 == 0 && turn[1] % 4 == 0;
  builder.parameter(name + "_turn_words", even ? Ints{turn[0] / 4, turn[1] / 4} : Ints{0, 0});
  return Key::object({{"name", name},
                      {"sets", sets},
                      {"even", even},
                      {"looped", !unrolled},
                      {"unroll", unrolled ? passes : kLoopUnroll}});
}

}  // namespace

void emit_tiles(Planner& planner, const Permutation& p) {
  const std::int64_t size = p.element_bytes();
  const auto room = [&](std::int64_t bytes) {
    return std::min<std::int64_t>(planner.tunable("TILE_BYTES", bytes), planner.limits().max_workgroup_bytes);
  };
  const std::int64_t most_bytes = room(planner.bakes() ? kBakedTileBytes : kTileBytes);
  const std::int64_t threads = planner.workgroup_size(256);
  TileShape tile = shape_tile(p, most_bytes, threads, planner.tunable("RUN_WORDS", 0));
  if (planner.bakes()) {
    TileShape roomy = shape_tile(p, room(kRoomyTileBytes), threads, planner.tunable("RUN_WORDS", 0));
    if (kRoomyGain * roomy.cost < tile.cost) tile = std::move(roomy);
  }
  const Cuts cuts(p, tile);

  DispatchBuilder builder(planner, "permute/tile.wgsl", p.output.slot, planner.bakes());
  // Unprepared, one shader serves narrow elements however they are aligned.
  const bool ragged = tile.output.ragged || (size < 4 && !builder.baked());
  const std::int64_t input_origin = declare_fused(builder, p, 4, 4)
                                        ? 0
                                        : builder.bind("input", p.input.slot, reach(p.input, p.shape), "u32");
  const std::int64_t output_origin =
      builder.bind("output", p.output.slot, reach(p.output, p.shape), ragged ? "atomic<u32>" : "u32");

  // The cut with fewer tiles goes first, which keeps the other's neighbours near too. But tiles that
  // share sectors of the output must follow each other.
  const bool input_first = tile.output.whole_sectors && 2 * ceil_div(cuts.length(0), cuts.step(0)) <
                                                            ceil_div(cuts.length(1), cuts.step(1));
  std::vector<MapAxis> grid = grid_axes(p, tile, cuts, planner.tunable("ORDER", input_first ? 1 : 0) == 1);
  std::int64_t tiles = 1;
  for (const MapAxis& axis : grid) tiles *= axis.extent;
  if (!builder.baked()) grid.resize(round_up(std::max<std::size_t>(grid.size(), 1), 3), {1, Ints(4, 0)});
  builder.index_map("locate", {p.input.offset - input_origin, p.output.offset - output_origin, 0, 0}, grid,
                    Dividend::any);
  builder.parameter("first_word", (p.output.offset - output_origin) / 4);
  builder.parameter("cut_lengths", {cuts.length(0), cuts.length(1)});
  builder.parameter("cut_extents", {cuts.extent(0), cuts.extent(1)});
  builder.parameter("input_rows", cuts.rows(tile.input, 1));
  builder.parameter("output_rows", cuts.rows(tile.output, 0));
  builder.parameter("output_step_bytes", tile.output.run_bytes / cuts.step(1));
  builder.parameter("own_bytes", tile.output.run_bytes);

  const Ints& staged = tile.staged_strides;
  const auto input_row = [&](std::size_t axis) { return Ints{p.input.strides[axis], staged[axis]}; };
  const auto output_row = [&](std::size_t axis) { return Ints{p.output.strides[axis], staged[axis]}; };
  const auto column = [&](std::size_t axis) { return Ints{8 * staged[axis]}; };
  builder.index_map("column_bit", {0}, tile_axes(tile, tile.output.run_axes, column), Dividend::small);

  builder.set({{"size", size},
               {"ragged", ragged},
               {"staged_words", (builder.baked() ? tile.staged_bytes : most_bytes) / 4},
               {"loads", declare_passes(builder, "input", tile.input,
                                        tile_axes(tile, tile.input.row_axes, input_row), threads)},
               {"stores", declare_passes(builder, "output", tile.output,
                                         tile_axes(tile, tile.output.row_axes, output_row), threads)}});
  builder.finish(tiles, threads);
}

}  // namespace wgops::kernels
