#include "kernels/resample/tile_geometry.hpp"

#include <algorithm>
#include <cmath>

#include "core/shape.hpp"
#include "kernels/resample/tables.hpp"

namespace wgops::kernels {
namespace {

constexpr std::int64_t kMaxRowTaps = 256;
constexpr std::int64_t kMaxChannels = 1024;
constexpr std::int64_t kMaxTileBytes = 32768;
/// Workgroups that keep a large GPU busy.
constexpr double kEnoughTiles = 1024;

/// The parts that do not depend on the tile's size.
std::optional<TileGeometry> outline(const Planner& planner, const Resampling& problem) {
  TileGeometry tile{.channels = problem.channels()};
  const std::size_t inner_axes = tile.channels > 1 ? 2 : 1;
  if (problem.axes.size() < inner_axes || problem.accumulate || tile.channels > kMaxChannels) return {};
  tile.column_axis = problem.axes.size() - inner_axes;
  const ResampleAxis& columns = problem.axes[tile.column_axis];
  if (columns.taps == nullptr || columns.stride != tile.channels * problem.input.element_bytes()) return {};

  std::int64_t innermost_taps = 1;
  for (const ResampleAxis& axis : std::span(problem.axes).first(tile.column_axis)) {
    tile.rows *= axis.extent;
    tile.row_taps *= axis.tap_count;
    if (axis.taps != nullptr) innermost_taps = axis.tap_count;
    if (tile.row_taps > kMaxRowTaps) return {};
  }
  tile.tap_unroll = tile.row_taps <= kHeldTaps ? tile.row_taps : planner.tunable("TAP_UNROLL", 4);
  if (tile.row_taps % tile.tap_unroll != 0) tile.tap_multiple = tile.tap_unroll;
  tile.row_taps = tile.row_taps / innermost_taps * round_up(innermost_taps, tile.tap_multiple);
  tile.row_bytes = columns.extent * tile.channels * problem.output.element_bytes();
  tile.ragged = alignment_of({tile.row_bytes, problem.output.offset}) < 4;
  tile.threads = planner.workgroup_size(128);
  return tile;
}

void set_words(TileGeometry& tile, const Resampling& problem, std::int64_t words) {
  const ResampleAxis& columns = problem.axes[tile.column_axis];
  const std::int64_t elements = words * 4 / problem.output.element_bytes();
  const auto steps = static_cast<double>(ceil_div(elements - 1, tile.channels));
  // One more for an exact hit at either end, whose neighbours reach further than it does.
  const double pixels =
      std::ceil(steps * columns.taps->step()) + static_cast<double>(columns.taps->most() + 1);
  const TapRange all = columns.reach();
  const auto span =
      static_cast<std::int64_t>(std::min(pixels, static_cast<double>(all.last - all.first + 1)));
  tile.words = words;
  tile.reads =
      ceil_div(span * columns.stride + tile.read_bytes - problem.input.element_bytes(), tile.read_bytes);
}

std::int64_t workgroup_bytes(const TileGeometry& tile, const Resampling& problem) {
  const std::int64_t quads = tile.group_cells(problem.input.element_bytes()) + 2 * tile.row_taps + 1;
  return 16 * tile.groups * (quads + (tile.ragged ? tile.words : 0));
}

/// Widens the tile as far as memory and the workgroup allow, then evens the tiles of a row out.
bool fit_words(TileGeometry& tile, const Resampling& problem, std::int64_t most_words,
               std::int64_t most_bytes) {
  const std::int64_t overlap = tile.ragged ? 1 : 0;
  std::int64_t good = overlap;
  for (std::int64_t bad = most_words + 1; bad - good > 1;) {
    set_words(tile, problem, (good + bad) / 2);
    (workgroup_bytes(tile, problem) <= most_bytes ? good : bad) = tile.words;
  }
  if (good == overlap) return false;
  tile.words = good;
  const std::int64_t row_words = ceil_div(tile.row_bytes + 3 * overlap, 4);
  std::int64_t even = ceil_div(row_words, tile.column_tiles()) + overlap;
  // Aligned rows are best cut on sectors.
  if (tile.row_bytes % 32 == 0 && good >= 32 && row_words > good)
    even = std::min(round_up(even, 8), round_down(good, 8));
  set_words(tile, problem, even);
  return true;
}

/// Roughly the instructions that the whole dispatch issues, idle lanes included.
double estimate(const TileGeometry& tile, const Resampling& problem) {
  const auto lanes_of = [&](std::int64_t busy) {
    return static_cast<double>(round_up(busy, tile.threads) + busy) / 2;
  };
  const std::int64_t size = problem.input.element_bytes();
  const std::int64_t read_lanes = tile.read_bytes / size;
  const std::int64_t output_lanes = 4 / problem.output.element_bytes();
  const std::int64_t column_taps = problem.axes[tile.column_axis].tap_count;
  const std::int64_t alignment = row_alignment(problem, tile.column_axis);
  const std::int64_t loads =
      ceil_div(tile.read_bytes, std::max<std::int64_t>(alignment, 4)) + (alignment < 4 ? 1 : 0);
  const std::int64_t load_cost = loads * (4 + tile.read_bytes / 4);

  const auto read_cost = static_cast<double>(
      20 + 6 * read_lanes + tile.row_taps * (8 + 4 * (load_cost + read_lanes * (size < 4 ? 3 : 1))));
  const auto word_cost =
      static_cast<double>(40 + output_lanes * (12 + column_taps * (column_taps > kHeldTaps ? 16 : 10)));
  const std::int64_t sets = tile.threads / tile.words;
  const double filtering_columns =
      static_cast<double>(ceil_div(tile.groups, sets) * tile.threads + tile.groups * tile.words) / 2;
  const double each = static_cast<double>(tile.threads * (100 + output_lanes * 30)) +
                      lanes_of(tile.groups * tile.reads) * read_cost + filtering_columns * word_cost;

  // Rows that two tiles share are read twice.
  const ResampleAxis* rows = tile.column_axis > 0 ? &problem.axes[tile.column_axis - 1] : nullptr;
  const double shared_rows = rows != nullptr && rows->taps != nullptr
                                 ? std::max(static_cast<double>(rows->tap_count) - rows->taps->step(), 0.0)
                                 : 0;
  const double rereading = 4 * shared_rows * static_cast<double>(tile.reads * tile.read_bytes);
  return std::max(static_cast<double>(tile.column_tiles() * tile.row_tiles()), kEnoughTiles) *
         (each + rereading);
}

}  // namespace

std::int64_t TileGeometry::column_tiles() const {
  return ceil_div(ceil_div(row_bytes + (ragged ? 3 : 0), 4), word_step());
}

std::int64_t TileGeometry::row_tiles() const { return ceil_div(rows, 4 * groups); }

std::int64_t TileGeometry::group_cells(std::int64_t size) const {
  const std::int64_t cells = reads * read_bytes / size;
  return cells + cells / 8;
}

std::optional<TileGeometry> find_geometry(const Planner& planner, const Resampling& problem) {
  const std::optional<TileGeometry> base = outline(planner, problem);
  if (!base) return {};
  const std::int64_t most_bytes = std::min<std::int64_t>(
      {planner.tunable("TILE_BYTES", 7168), planner.limits().max_workgroup_bytes, kMaxTileBytes});
  // More makes tiles tall and narrow, which memory serves badly.
  const std::int64_t groups_each = problem.axes[base->column_axis].taps->step() < 1 ? 2 : 1;
  std::optional<TileGeometry> best;
  double lowest = 0;
  for (const std::int64_t read_bytes : {4, 8, 16}) {
    for (const std::int64_t groups : {1, 2, 4, 8, 16}) {
      if (planner.tunable("READ_BYTES", read_bytes) != read_bytes ||
          planner.tunable("ROW_GROUPS", groups) != groups) {
        continue;
      }
      for (std::int64_t sets = 1; sets <= groups && sets <= base->threads; sets *= 2) {
        const bool narrow_rows = base->row_bytes <= 8 * base->threads / sets;
        if (planner.tunable("ROW_GROUPS", 0) == 0 &&
            groups > groups_each * (narrow_rows ? std::min(sets, 2 * groups_each) : 1))
          continue;
        TileGeometry tile = *base;
        tile.read_bytes = read_bytes;
        tile.groups = groups;
        if (!fit_words(tile, problem, tile.threads / sets, most_bytes)) continue;
        const double cost = estimate(tile, problem);
        if (best && cost >= lowest) continue;
        best = tile;
        lowest = cost;
      }
    }
  }
  return best;
}

}  // namespace wgops::kernels
