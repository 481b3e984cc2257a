#include "kernels/resample/march_defaults.hpp"

#include <algorithm>
#include <bit>

#include "kernels/resample/tables.hpp"

namespace wgops::kernels {
namespace {

constexpr std::int64_t kLongRowBytes = 2048;
/// Invocations that keep a large GPU busy.
constexpr std::int64_t kEnoughInvocations = 130'000;

/// Whether passing words beats the other ways to write a row.
bool passing_pays(const MarchLayout& march, const Resampling& problem) {
  const ResampleAxis& columns = problem.axes[march.row_axis + 1];
  const std::int64_t size = problem.output.element_bytes();
  const std::int64_t pixel_bytes = march.channels * size;
  // Runs share their taps, which odd pixels otherwise look up for every element.
  if (!march.whole_pixels) return pixel_bytes % 4 != 0 && pixel_bytes >= (march.row_alignment < 4 ? 8 : 32);
  // One more element of a short filter costs less than passing, and long rows have few ends.
  const bool cheap_overlap = size == 2 && march.channels <= 4 && columns.tap_count <= 2 &&
                             columns.taps->step() < 1 && march.row_bytes >= kLongRowBytes;
  return columns.tap_count <= kHeldTaps && !cheap_overlap;
}

}  // namespace

RowStore ragged_store(const Planner& planner, const MarchLayout& march, const Resampling& problem) {
  const ResampleAxis& columns = problem.axes[march.row_axis + 1];
  const bool can_pass =
      march.threads > 1 && (march.whole_pixels || march.channels * problem.output.element_bytes() >= 4);
  if (can_pass && planner.tunable("PASS_WORDS", passing_pays(march, problem) ? 1 : 0) == 1)
    return RowStore::passed;
  // Atomics cost by the output, and overlap by the taps of the elements that it adds.
  const bool dear_overlap =
      columns.tap_count > kHeldTaps || (!march.whole_pixels && columns.taps->step() > 0.8);
  return planner.tunable("SHARE_WORDS", dear_overlap ? 1 : 0) == 1 ? RowStore::shared : RowStore::overlapped;
}

/// Wide enough to spread an invocation's fixed costs, and no wider, since the taps fill its registers.
std::int64_t default_bytes(const MarchLayout& march, const Resampling& problem, RowStore if_ragged) {
  const ResampleAxis& columns = problem.axes[march.row_axis + 1];
  const std::int64_t size = problem.output.element_bytes();
  const bool long_filter = columns.tap_count > kHeldTaps;
  const double step = columns.taps->step();
  if (if_ragged == RowStore::passed &&
      (!march.whole_pixels || (march.channels == 1 && march.row_alignment < 4)))
    return columns.tap_count > 2 ? 8 : 16;
  if (!march.whole_pixels && march.channels > 4) {
    const std::int64_t vector_bytes = alignment_of({march.channels * size});
    return std::max(vector_bytes, long_filter || (size == 1 && step < 1) ? 2 * size : 8);
  }
  if (long_filter) {
    if (march.channels > 1 || step >= 6) return size == 1 ? 4 : 2 * size;
    return size == 2 && step > 2 && step < 4 ? 16 : 8;
  }
  // Pixels that are no power of two wide make whole words only in numbers, which is wide enough.
  if (!std::has_single_bit(static_cast<std::uint64_t>(march.channels)) && size < 4) return 4;
  if (step >= 1.5 && (march.channels > 1 || size == 4 || problem.nearest)) return 4;
  if (size == 1) return march.channels == 1 && (step > 1 || columns.tap_count > 2) ? 8 : 16;
  return step > 1 && (size == 4 ? columns.tap_count > 2 : step < 2) ? 8 : 16;
}

/// Strips read the rows at their ends twice, so the more that outputs share, the longer they are.
std::int64_t default_strip(const MarchLayout& march, const Resampling& problem) {
  const ResampleAxis& axis = problem.axes[march.row_axis];
  const double sharing = static_cast<double>(axis.tap_count) / axis.taps->step();
  const std::int64_t rows = volume(problem.shape()) * problem.output.element_bytes() / march.row_bytes;
  const std::int64_t affordable = rows * march.columns / kEnoughInvocations;
  if (sharing < 1.5) {
    const std::int64_t least = sharing < 1 ? 2 : 4;
    // The ends of a passed strip cost atomics.
    return march.store == RowStore::passed ? std::clamp<std::int64_t>(affordable, least, 8) : least;
  }
  // A long filter takes many steps a row, one after another, and has many loads in flight at each.
  if (axis.tap_count > kHeldTaps) {
    return std::clamp<std::int64_t>(3 * rows * march.columns / kEnoughInvocations, 2, sharing > 3 ? 32 : 8);
  }
  const bool widely_shared = sharing > 5;
  if (axis.tap_count > 2) {
    const bool plain = march.whole_pixels && march.store == RowStore::aligned;
    const std::int64_t ragged_most = widely_shared || !march.whole_pixels ? 32 : 16;
    return std::clamp<std::int64_t>(2 * affordable, 2, plain ? 64 : ragged_most);
  }
  std::int64_t most = march.channels > 4 ? 8 : 4;
  if (problem.output.element_bytes() < 4) most = 16;
  if (widely_shared) most = 32;
  return std::clamp<std::int64_t>(affordable, 2, most);
}

}  // namespace wgops::kernels
