#include <algorithm>

#include "core/dtype.hpp"
#include "core/shape.hpp"
#include "kernels/resample/march_layout.hpp"
#include "kernels/resample/march_rows.hpp"
#include "kernels/resample/tables.hpp"

namespace wgops::kernels {
namespace {

/// For each lane, its taps as: lookup, read, lane of the read, field of the weight.
std::vector<std::vector<Ints>> lane_taps(const MarchLayout& march) {
  const std::vector<TapRange>& bands = march.bands.bands;
  const std::int64_t lowest = std::ranges::min(bands, {}, &TapRange::first).first;
  const std::int64_t unused = march.whole_pixels ? march.bands.lead * march.channels - march.lead_lanes : 0;
  std::vector<std::vector<Ints>> lanes;
  for (std::int64_t lane = unused; lane < unused + march.lead_lanes + march.lanes; ++lane) {
    const std::int64_t member = march.whole_pixels ? lane / march.channels : 0;
    const std::int64_t channel = lane % march.lookup_channels;
    std::int64_t field = 1;
    for (std::int64_t before = 0; before < member; ++before)
      field += bands[before].last - bands[before].first + 1;
    std::vector<Ints> taps;
    for (std::int64_t at = bands[member].first - lowest; at <= bands[member].last - lowest; ++at) {
      taps.emplace_back(march.whole_pixels ? Ints{0, 0, at * march.channels + channel, field++}
                                           : Ints{lane / march.lookup_channels, at, channel, field++});
    }
    lanes.emplace_back(taps);
  }
  return lanes;
}

/// For each word that an invocation packs, its lanes; -1 where it has none. Word 0 lies before its own bytes.
std::vector<Ints> packed_words(const MarchLayout& march, std::int64_t size, std::int64_t words) {
  std::vector<Ints> result;
  for (std::int64_t word = -1; word < words; ++word) {
    Ints lanes;
    for (std::int64_t byte = 4 * word; byte < 4 * word + 4; byte += size) {
      const std::int64_t lane = byte / size + march.lead_lanes;
      lanes.push_back(lane >= 0 && lane < march.lead_lanes + march.lanes ? lane : -1);
    }
    result.emplace_back(lanes);
  }
  return result;
}

void declare_output(DispatchBuilder& builder, const MarchLayout& march, const Resampling& problem) {
  const std::int64_t size = problem.output.element_bytes();
  const std::int64_t bytes = march.lanes * size;
  const bool ragged = march.store != RowStore::aligned;
  const bool shared = march.store == RowStore::shared;
  const std::int64_t store_bytes = ragged || march.staged ? 4 : alignment_of({march.row_alignment, bytes});
  const std::int64_t words = ceil_div(bytes + (shared ? 4 - size : 0), 4);
  const std::int64_t origin = builder.bind("output", problem.output.slot, problem.output_range(),
                                           ragged ? "atomic<u32>" : vector_type(store_bytes));
  builder.parameter("output_address", problem.output.offset - origin);
  builder.parameter("row_bytes", march.row_bytes);
  builder.set({{"ragged", ragged},
               {"shared_words", shared},
               {"passed", march.store == RowStore::passed},
               {"staged", march.staged},
               {"own_bytes", bytes},
               {"store_words", store_bytes / 4},
               {"stores", 4 * words / store_bytes},
               {"packed", packed_words(march, size, words)}});
}

}  // namespace

bool march_applies(const Planner& planner, const Resampling& problem) {
  return find_march(planner, problem).has_value();
}

void emit_march(Planner& planner, const Resampling& problem) {
  const MarchLayout march = find_march(planner, problem).value();
  const ResampleAxis& rows = problem.axes[march.row_axis];
  const ResampleAxis& columns = problem.axes[march.row_axis + 1];
  const std::span<const ResampleAxis> outer = std::span(problem.axes).first(march.row_axis);
  const std::int64_t size = problem.input.element_bytes();
  const ByteRange range = problem.input_range();
  const RowSchedule schedule(rows);

  DispatchBuilder builder(planner, "resample/march.wgsl", problem.output.slot, planner.bakes());
  const std::int64_t alignment = alignment_of(
      {row_alignment(problem, march.row_axis + 2), march.channels * size, march.lookup_channels * size});
  const std::int64_t origin =
      builder.reader("input", problem.input, range, march.read_lanes() * size, alignment);
  declare_output(builder, march, problem);

  ResampleDeclarations declarations(builder, problem);
  declarations.locator(outer, range.begin - origin, 1);
  builder.parameter("bands", {declarations.append(band_table(columns, march.bands)), march.bands.groups});
  builder.parameter("steps", declarations.append(schedule.step_table()));
  builder.parameter("outputs", declarations.append(schedule.output_table()));
  builder.parameter("strips", declarations.append(schedule.strip_table(march.strip_rows)));
  declarations.finish();

  std::int64_t planes = 1;
  for (const ResampleAxis& axis : outer) planes *= axis.extent;
  // A workgroup that passes words repeats the invocation before its own.
  const std::int64_t overlap = march.store == RowStore::passed ? 1 : 0;
  const std::int64_t strip_workgroups = ceil_div(march.columns * planes - overlap, march.threads - overlap);
  builder.divisor("columns", march.columns, Dividend::any);
  builder.divisor("strip_workgroups", strip_workgroups, Dividend::any);
  if (!march.whole_pixels) builder.divisor("channels", march.channels, Dividend::any);
  if (march.pixel_runs > 0) builder.divisor("pixel_runs", march.pixel_runs, Dividend::any);
  builder.parameter("planes", planes);
  builder.parameter("rows", rows.extent);
  builder.parameter("strip_rows", march.strip_rows);
  builder.parameter("row_stride", rows.stride);
  builder.parameter("pixel_stride", columns.stride);
  builder.set({{"scatters", schedule.scatters()},
               {"depth", schedule.depth()},
               {"plane_taps", problem.taps() / rows.tap_count / columns.tap_count},
               {"whole_pixels", march.whole_pixels},
               {"in_runs", march.pixel_runs > 0},
               {"lookups", march.lookups()},
               {"lookup_channels", march.lookup_channels},
               {"lead_lanes", march.lead_lanes},
               {"own_lanes", march.lanes},
               {"reads", march.reads()},
               {"band_quads", ceil_div(1 + march.bands.weights, 4)},
               {"lanes", lane_taps(march)},
               {"may_overflow", !problem.nearest && is_float(problem.input.dtype)}});
  builder.finish(strip_workgroups * ceil_div(rows.extent, march.strip_rows), march.threads);
}

}  // namespace wgops::kernels
