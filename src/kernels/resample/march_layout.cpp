#include "kernels/resample/march_layout.hpp"

#include <algorithm>
#include <numeric>

#include "core/shape.hpp"
#include "kernels/resample/march_defaults.hpp"
#include "kernels/resample/march_rows.hpp"
#include "kernels/resample/tables.hpp"

namespace wgops::kernels {
namespace {

constexpr std::int64_t kMaxRegisters = 200;
constexpr std::int64_t kMaxPixelChannels = 8;
constexpr std::int64_t kMaxDepth = 6;
constexpr std::int64_t kMaxStripSteps = 4096;

bool runs_forward(const ResampleAxis& axis) { return axis.taps != nullptr && !axis.taps->reversed(); }

/// The taps of the axes outside the rows, which are blended as they are read.
std::int64_t plane_taps(const Resampling& problem, const MarchLayout& march) {
  return problem.taps() / problem.axes[march.row_axis].tap_count / problem.axes[march.row_axis + 1].tap_count;
}

std::optional<MarchLayout> outline(const Resampling& problem) {
  MarchLayout march{.channels = problem.channels()};
  const std::size_t inner_axes = march.channels > 1 ? 3 : 2;
  if (problem.axes.size() < inner_axes || problem.cropped()) return {};
  march.row_axis = problem.axes.size() - inner_axes;
  const ResampleAxis& columns = problem.axes[march.row_axis + 1];
  if (!runs_forward(problem.axes[march.row_axis]) || !runs_forward(columns) ||
      plane_taps(problem, march) > kHeldTaps) {
    return {};
  }
  march.row_bytes = columns.extent * march.channels * problem.output.element_bytes();
  march.row_alignment = alignment_of({march.row_bytes, problem.output.offset});
  return march;
}

/// Gives an invocation up to `bytes` of one pixel, in whole words.
void divide_pixels(MarchLayout& march, const Resampling& problem, std::int64_t bytes) {
  const std::int64_t size = problem.output.element_bytes();
  const std::int64_t pixel_bytes = march.channels * size;
  const std::int64_t runs =
      ceil_div(pixel_bytes, std::clamp<std::int64_t>(bytes, 4, round_down(pixel_bytes, 4)));
  const ResampleAxis& axis = problem.axes[march.row_axis + 1];
  march.store = RowStore::passed;
  march.lookup_channels = march.lanes = round_up(ceil_div(pixel_bytes, runs), 4) / size;
  march.pixel_runs = ceil_div(march.channels, march.lanes);
  march.columns = axis.extent * march.pixel_runs + 1;
  march.bands = find_bands(axis, 1, 0, axis.extent, false);
}

/// Gives an invocation about `bytes` of a row.
void divide_row(MarchLayout& march, const Resampling& problem, std::int64_t bytes, RowStore if_ragged) {
  const bool share_words = if_ragged == RowStore::shared;
  const std::int64_t size = problem.output.element_bytes();
  const std::int64_t pixel_bytes = march.channels * size;
  march.lanes = std::max(bytes, share_words ? size : 4) / size;
  if (march.whole_pixels) {
    const std::int64_t multiple = share_words ? 1 : 4 / std::gcd(pixel_bytes, 4);
    march.lanes = round_up(ceil_div(bytes, pixel_bytes), multiple) * march.channels;
  }
  const bool ragged = march.row_alignment < 4 || march.lanes * size % 4 != 0;
  march.store = ragged ? if_ragged : RowStore::aligned;
  if (march.store == RowStore::passed && march.lanes * size > march.row_bytes)
    march.store = RowStore::overlapped;
  const bool wraps = march.store == RowStore::passed;
  const std::int64_t lead_bytes = march.store == RowStore::overlapped ? 4 - march.row_alignment : 0;
  march.lead_lanes = lead_bytes / size;
  march.columns = ceil_div(march.row_bytes + lead_bytes, march.lanes * size) + (wraps ? 1 : 0);

  const ResampleAxis& axis = problem.axes[march.row_axis + 1];
  march.lookup_channels =
      march.whole_pixels ? march.channels : std::gcd(std::gcd(march.channels, march.lanes), march.lead_lanes);
  march.bands = march.whole_pixels
                    ? find_bands(axis, march.lanes / march.channels,
                                 ceil_div(march.lead_lanes, march.channels), march.columns, wraps)
                    : find_bands(axis, 1, 0, axis.extent, false);
}

std::int64_t registers(const MarchLayout& march, const Resampling& problem, std::int64_t depth) {
  const std::int64_t read_words = ceil_div(march.read_lanes() * problem.input.element_bytes() + 3, 4);
  return 20 + (march.lead_lanes + march.lanes) * (depth + 1) +
         march.lookups() *
             (1 + march.bands.weights + 2 * plane_taps(problem, march) * march.reads() * read_words);
}

}  // namespace

std::optional<MarchLayout> find_march(const Planner& planner, const Resampling& problem) {
  std::optional<MarchLayout> found = outline(problem);
  if (!found) return {};
  MarchLayout& march = *found;
  const ResampleAxis& rows = problem.axes[march.row_axis];
  const ResampleAxis& columns = problem.axes[march.row_axis + 1];
  const RowSchedule schedule(rows);
  if (schedule.depth() > (schedule.scatters() ? kMaxDepth : kHeldTaps)) return {};

  const std::int64_t size = problem.input.element_bytes();
  march.whole_pixels =
      march.channels <= kMaxPixelChannels && columns.stride == march.channels * size &&
      planner.tunable(
          "WHOLE_PIXELS",
          march.channels <= 6 && march.channels * size < (march.channels <= 4 ? 12 : 7) ? 1 : 0) == 1;
  march.threads = planner.workgroup_size(march.row_alignment < 16 ? 64 : 128);
  const RowStore if_ragged = ragged_store(planner, march, problem);
  const bool in_runs = if_ragged == RowStore::passed && !march.whole_pixels;
  const auto own_bytes = [&] { return march.lanes * problem.output.element_bytes(); };
  const auto can_stage = [&] {
    return 2 * march.threads * (own_bytes() + 4) + 32 <= planner.limits().max_workgroup_bytes;
  };
  for (std::int64_t bytes = planner.tunable("ROW_BYTES", default_bytes(march, problem, if_ragged));;
       bytes /= 2) {
    if (bytes == 0) return {};
    if (in_runs) {
      divide_pixels(march, problem, bytes);
    } else {
      divide_row(march, problem, bytes, if_ragged);
    }
    if (registers(march, problem, schedule.depth()) <= kMaxRegisters &&
        (march.store != RowStore::passed || can_stage())) {
      break;
    }
  }
  march.staged = march.store == RowStore::passed ||
                 (march.store != RowStore::shared &&
                  own_bytes() > std::max<std::int64_t>(alignment_of({march.row_alignment, own_bytes()}), 4) &&
                  can_stage() && planner.tunable("STAGE_STORES", problem.shrinks() ? 0 : 1) == 1);

  const std::int64_t strip = planner.tunable("STRIP_ROWS", default_strip(march, problem));
  march.strip_rows = ceil_div(rows.extent, ceil_div(rows.extent, strip));
  if (march.strip_rows * rows.tap_count > kMaxStripSteps) return {};
  const std::int64_t table_bytes = problem.table_bytes() +
                                   4 * (march.bands.weights + 4) * march.bands.groups +
                                   32 * (rows.extent * (rows.tap_count + 1) + 1);
  return table_bytes <= planner.binding_bytes() ? found : std::nullopt;
}

}  // namespace wgops::kernels
