#include "kernels/resample/march_columns.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

/// Calls `visit(group, member, pixel, window start)` for each pixel that a group computes and the row has.
template <class Visit>
void for_each_member(const ResampleAxis& axis, const ColumnBands& bands, Visit visit) {
  for (std::int64_t group = 0; group < bands.groups; ++group) {
    const std::int64_t first = bands.wraps && group + 1 == bands.groups
                                   ? axis.extent - bands.group_pixels
                                   : group * bands.group_pixels - bands.lead;
    const std::int64_t start = axis.taps->unclamped_first(axis.start + first);
    for (std::int64_t member = 0; member < std::ssize(bands.bands); ++member) {
      if (first + member >= 0 && first + member < axis.extent) visit(group, member, first + member, start);
    }
  }
}

}  // namespace

ColumnBands find_bands(const ResampleAxis& axis, std::int64_t group_pixels, std::int64_t lead,
                       std::int64_t groups, bool wraps) {
  constexpr std::int64_t kFar = std::numeric_limits<std::int32_t>::max();
  ColumnBands result{group_pixels, lead, groups, wraps,
                     std::vector<TapRange>(lead + group_pixels, {kFar, -kFar})};
  for_each_member(axis, result,
                  [&](std::int64_t, std::int64_t member, std::int64_t pixel, std::int64_t start) {
                    const TapRange taps = axis.reach(pixel, pixel);
                    TapRange& band = result.bands[member];
                    band = {std::min(band.first, taps.first - start), std::max(band.last, taps.last - start)};
                  });
  const std::int64_t lowest = std::ranges::min(result.bands, {}, &TapRange::first).first;
  for (TapRange& band : result.bands) {
    if (band.first == kFar) band = {lowest, lowest};
    result.window = std::max(result.window, band.last - lowest + 1);
    result.weights += band.last - band.first + 1;
  }
  return result;
}

std::vector<std::uint32_t> band_table(const ResampleAxis& axis, const ColumnBands& bands) {
  std::vector<std::uint32_t> words(round_up(1 + bands.weights, 4) * bands.groups);
  const auto word = [&](std::int64_t group, std::int64_t field) -> std::uint32_t& {
    return words[4 * (field / 4 * bands.groups + group) + field % 4];
  };
  Ints first_field{1};
  for (const TapRange& band : bands.bands)
    first_field.push_back(first_field.back() + band.last - band.first + 1);
  const std::int64_t shift = std::ranges::min(bands.bands, {}, &TapRange::first).first - axis.reach().first;

  for_each_member(
      axis, bands, [&](std::int64_t group, std::int64_t member, std::int64_t pixel, std::int64_t start) {
        word(group, 0) = static_cast<std::uint32_t>(start + shift);
        std::int64_t field =
            first_field[member] + axis.taps->first(axis.start + pixel) - start - bands.bands[member].first;
        for (const float weight : axis.taps->weights(axis.start + pixel)) {
          word(group, field++) = std::bit_cast<std::uint32_t>(weight);
        }
      });
  return words;
}

}  // namespace wgops::kernels
