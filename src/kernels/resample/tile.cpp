#include <algorithm>

#include "core/shape.hpp"
#include "kernels/resample/tables.hpp"
#include "kernels/resample/tile_geometry.hpp"

namespace wgops::kernels {
namespace {

/// For each tile of a row, a quad: the first input element that it stages, and its number of reads.
std::vector<std::uint32_t> column_spans(TileGeometry& tile, const Resampling& problem) {
  const ResampleAxis& columns = problem.axes[tile.column_axis];
  const std::int64_t word_lanes = 4 / problem.output.element_bytes();
  const std::int64_t read_lanes = tile.read_bytes / problem.input.element_bytes();
  const std::int64_t origin = columns.reach().first;
  const auto pixel = [&](std::int64_t element) {
    return std::clamp<std::int64_t>(element / tile.channels, 0, columns.extent - 1);
  };
  std::vector<std::uint32_t> words;
  tile.reads = 1;
  for (std::int64_t i = 0; i < tile.column_tiles(); ++i) {
    const std::int64_t word = i * tile.word_step() - (tile.ragged ? 1 : 0);
    const TapRange inputs =
        columns.reach(pixel(word * word_lanes), pixel((word + tile.words) * word_lanes - 1));
    const std::int64_t first = round_down((inputs.first - origin) * tile.channels, read_lanes);
    const std::int64_t reads = ceil_div((inputs.last + 1 - origin) * tile.channels - first, read_lanes);
    tile.reads = std::max(tile.reads, reads);
    words.insert(words.end(), {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(reads), 0, 0});
  }
  return words;
}

}  // namespace

bool tile_applies(const Planner& planner, const Resampling& problem) {
  return find_geometry(planner, problem).has_value();
}

void emit_tile(Planner& planner, const Resampling& problem) {
  TileGeometry tile = find_geometry(planner, problem).value();
  const ResampleAxis& columns = problem.axes[tile.column_axis];
  const std::int64_t size = problem.input.element_bytes();
  const ByteRange range = problem.input_range();

  DispatchBuilder builder(planner, "resample/tile.wgsl", problem.output.slot, planner.bakes());
  const std::int64_t input_origin =
      builder.reader("input", problem.input, range, tile.read_bytes,
                     std::min(row_alignment(problem, tile.column_axis), tile.read_bytes));
  const std::int64_t output_origin = builder.bind("output", problem.output.slot, problem.output_range(),
                                                  tile.ragged ? "atomic<u32>" : "u32");

  ResampleDeclarations declarations(builder, problem);
  declarations.locator(std::span(problem.axes).first(tile.column_axis), range.begin - input_origin,
                       tile.tap_multiple);
  const std::int64_t column_taps =
      columns.tap_count > kHeldTaps ? round_up(columns.tap_count, 4) : columns.tap_count;
  builder.set({{"columns", declarations.filter("column", columns, column_taps)}});
  builder.parameter("spans", declarations.append(column_spans(tile, problem)));
  declarations.finish();

  builder.parameter("column_inside",
                    {columns.inside_begin * tile.channels, columns.inside_end * tile.channels});
  builder.parameter("output_address", problem.output.offset - output_origin);
  builder.parameter("rows", tile.rows);
  builder.parameter("row_bytes", tile.row_bytes);
  builder.parameter("groups", tile.groups);
  builder.parameter("group_cells", tile.group_cells(size));
  builder.parameter("sets", tile.threads / tile.words);
  builder.divisor("column_tiles", tile.column_tiles(), Dividend::any);
  builder.divisor("channels", tile.channels, Dividend::any);
  builder.divisor("row_taps", tile.row_taps, Dividend::small);
  builder.divisor("reads", tile.reads, Dividend::small);
  builder.divisor("words", tile.words, Dividend::small);

  // One array holds the cells, then the rows' taps, then the words of ragged rows.
  const std::int64_t taps_at = tile.groups * tile.group_cells(size);
  const std::int64_t words_at = taps_at + tile.groups * (2 * tile.row_taps + 1);
  const std::int64_t quads = words_at + (tile.ragged ? tile.groups * tile.words : 0);
  builder.parameter("row_taps_at", taps_at);
  builder.parameter("words_at", words_at);
  const std::int64_t most_quads = planner.limits().max_workgroup_bytes / 16;
  builder.set({{"staged_quads", builder.baked() ? quads : std::min(round_up(quads, 512), most_quads)},
               {"ragged", tile.ragged},
               {"has_channels", tile.channels > 1},
               {"read_lanes", tile.read_bytes / size},
               {"word_lanes", 4 / problem.output.element_bytes()},
               {"tap_unroll", tile.tap_unroll},
               {"tap_loop", tile.row_taps > tile.tap_unroll}});
  builder.finish(tile.column_tiles() * tile.row_tiles(), tile.threads);
}

}  // namespace wgops::kernels
