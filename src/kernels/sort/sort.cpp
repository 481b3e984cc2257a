#include "kernels/sort/sort.hpp"

#include <algorithm>

#include "core/shape.hpp"
#include "kernels/map/function.hpp"

namespace wgops::kernels {
namespace {

/// What a workgroup sorts in its own memory.
constexpr std::int64_t kSortTile = 1024;
/// An item of a merge searches every other run, so more runs save passes and cost searches.
constexpr std::int64_t kMergedRuns = 4;
/// Where there are no more items than this, the passes cost more than the searches.
constexpr std::int64_t kFewItems = 1 << 15;
constexpr std::int64_t kMergedRunsOfFew = 16;

std::int64_t item_bytes(DType dtype) { return 2 * static_cast<std::int64_t>(dtype_size(dtype)); }

/// Each row as sorted runs. One covers `span` keys, and holds the least `kept` of them.
struct Runs {
  std::int64_t span;
  std::int64_t kept;
  std::int64_t count;  ///< in a row
  View view = {};

  Runs(Planner& planner, const Sort& sort, std::int64_t keys, const View& output)
      : span(keys), kept(std::min(keys, sort.kept)), count(ceil_div(sort.length, keys)) {
    view = count == 1 ? output : planner.temporary({DType::uint8, {bytes(sort)}});
  }

  /// The last runs are only positions.
  std::int64_t bytes(const Sort& sort) const {
    return sort.rows * count * kept * (count == 1 ? 4 : item_bytes(sort.keys.dtype()));
  }

  void declare(DispatchBuilder& builder, const std::string& name, const Sort& sort) const {
    const std::int64_t size = count == 1 ? 4 : item_bytes(sort.keys.dtype());
    const ByteRange range{view.offset, view.offset + bytes(sort)};
    builder.parameter(name, (view.offset - builder.bind(name, view.slot, range, vector_type(size))) / size);
    builder.divisor(name + "_kept", kept, Dividend::any);
    builder.divisor(name + "_count", count, Dividend::any);
    builder.parameter(name + "_span", span);
  }
};

DispatchBuilder start_pass(Planner& planner, std::string_view file, const Sort& sort, const Runs& written) {
  DispatchBuilder builder(planner, file, written.view.slot, false);
  written.declare(builder, "output", sort);
  builder.parameter("sizes", {sort.rows, sort.length});
  builder.set({{"wide", sort.keys.element_bytes() == 8}, {"last", written.count == 1}});
  return builder;
}

}  // namespace

std::int64_t sort_bytes(DType dtype, std::int64_t rows, std::int64_t length) {
  return 2 * rows * length * item_bytes(dtype);
}

void plan_sort(Planner& planner, const Sort& sort, const View& output) {
  planner.choose("sort", {{"sort_merge", "tiles are sorted on the chip, and then merged"}});
  const std::int64_t tile =
      power_at_most(std::min(planner.tunable("SORT_TILE", kSortTile),
                             planner.limits().max_workgroup_bytes / item_bytes(sort.keys.dtype())));
  const std::int64_t threads = planner.workgroup_size(256);
  Runs runs(planner, sort, std::min(tile, power_at_least(sort.length)), output);
  DispatchBuilder first = start_pass(planner, "sort/tiles.wgsl", sort, runs);
  first.set({{"keys", declare_function(first, "key", sort.keys, {1})}, {"tile", tile}});
  first.finish(ceil_div(sort.rows * runs.count * runs.span, tile), threads);

  while (runs.count > 1) {
    const std::int64_t items = sort.rows * runs.count * runs.kept;
    const std::int64_t fan = std::min(runs.count, items <= kFewItems ? kMergedRunsOfFew : kMergedRuns);
    const Runs merged(planner, sort, runs.span * fan, output);
    DispatchBuilder builder = start_pass(planner, "sort/merge.wgsl", sort, merged);
    runs.declare(builder, "runs", sort);
    builder.divisor("fan", fan, Dividend::any);
    builder.finish(ceil_div(items, threads), threads);
    runs = merged;
  }
}

}  // namespace wgops::kernels
