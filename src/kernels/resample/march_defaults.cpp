#include "kernels/resample/march_defaults.hpp"

#include <algorithm>
#include <bit>

#include "core/shape.hpp"
#include "kernels/resample/tables.hpp"

namespace wgops::kernels {
namespace {

constexpr std::int64_t kLongRowBytes = 2048;
/// Invocations that keep a large GPU busy.
constexpr std::int64_t kEnoughInvocations = 130'000;
constexpr std::int64_t kWordBytes = 4;
constexpr std::int64_t kVectorBytes = 16;
/// In input columns for each output.
constexpr double kStrongShrinking = 1.5;
constexpr double kLongStep = 6;
/// In output rows for each input row.
constexpr double kLittleSharing = 1.5;
constexpr double kWideSharing = 3;
constexpr std::int64_t kShortestStrip = 2;
constexpr std::int64_t kShortStrip = 8;
constexpr std::int64_t kLongStrip = 32;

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
  const double step = columns.taps->step();
  const bool planar = march.channels == 1;
  const bool cubic = columns.tap_count > 2;
  const bool long_filter = columns.tap_count > kHeldTaps;

  // Passing costs the same for any width.
  if (if_ragged == RowStore::passed && (!march.whole_pixels || (planar && march.row_alignment < 4)))
    return cubic ? kVectorBytes / 2 : kVectorBytes;
  // Channels share their taps for as long as they are aligned.
  if (!march.whole_pixels && march.channels > 4)
    return std::max(alignment_of({march.channels * size}),
                    long_filter || size == 1 ? 2 * size : kVectorBytes / 2);
  // Neighbours' long filters overlap, unless channels or a long step part them.
  if (long_filter) return planar && step < kLongStep ? kVectorBytes / 2 : std::max(kWordBytes, 2 * size);
  // Pixels that are no power of two wide make whole words only in numbers, which is wide enough.
  if (!std::has_single_bit(static_cast<std::uint64_t>(march.channels)) && size < 4) return kWordBytes;
  // Shrinking reads more than it writes, so a narrower invocation reads as much.
  const bool narrow_planes = planar && size < 4 && !problem.nearest;
  if (step >= kStrongShrinking && !narrow_planes) return kWordBytes;
  return step > 1 || (planar && cubic && size == 1) ? kVectorBytes / 2 : kVectorBytes;
}

/// Strips read the rows at their ends twice, so the more that outputs share, the longer they are.
std::int64_t default_strip(const MarchLayout& march, const Resampling& problem) {
  const ResampleAxis& axis = problem.axes[march.row_axis];
  // How many output rows use each input row.
  const double sharing = static_cast<double>(axis.tap_count) / axis.taps->step();
  const std::int64_t rows = volume(problem.shape()) * problem.output.element_bytes() / march.row_bytes;
  // More taps keep more loads in flight, so fewer invocations are enough.
  const std::int64_t affordable =
      rows * march.columns * std::clamp<std::int64_t>(ceil_div(axis.tap_count, 2), 1, 3) / kEnoughInvocations;
  if (sharing < kLittleSharing) {
    const std::int64_t least = sharing < 1 ? kShortestStrip : 2 * kShortestStrip;
    // The ends of a passed strip cost atomics.
    return march.store == RowStore::passed ? std::clamp(affordable, least, kShortStrip) : least;
  }
  // Narrow elements are bound by arithmetic, which rows that are read twice add to.
  const bool narrow = problem.output.element_bytes() < 4;
  const std::int64_t most = sharing > kWideSharing ? kLongStrip : (narrow ? 2 * kShortStrip : kShortStrip);
  return std::clamp(affordable, kShortestStrip, most);
}

}  // namespace wgops::kernels
