#include "kernels/resample/tables.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/function.hpp"

namespace wgops::kernels {
namespace {

/// The weight of tap `tap` of `taps`. Shaders clamp a tap past the last to the last, so that one's weight is
/// shared out: a weight of zero would turn an infinity into NaN. Shares that double add up exactly.
float padded_weight(std::span<const float> weights, std::int64_t tap, std::int64_t taps) {
  if (weights.empty() || tap >= taps) return 0;
  const std::int64_t last = std::ssize(weights) - 1;
  if (tap < last) return weights[tap];
  const std::int64_t shares = taps - last;
  if (shares > 8) return weights[last] / static_cast<float>(shares);
  return std::ldexp(weights[last], static_cast<int>(std::max<std::int64_t>(tap - last, 1) - shares));
}

}  // namespace

std::int64_t ResampleDeclarations::append(const std::vector<std::uint32_t>& words) {
  const std::int64_t first = std::ssize(table_) / 4;
  table_.insert(table_.end(), words.begin(), words.end());
  return first;
}

Key ResampleDeclarations::filter(const std::string& name, const ResampleAxis& axis, std::int64_t taps) {
  // Planes of one quad an output, so that neighbouring invocations read neighbouring quads. The first holds
  // the first and last input and two weights; longer filters have all their weights in further planes.
  const std::int64_t planes = 1 + (taps > 2 ? ceil_div(taps, 4) : 0);
  std::vector<std::uint32_t> words(4 * planes * axis.extent);
  const std::int64_t origin = axis.reach().first;
  for (std::int64_t output = 0; output < axis.extent; ++output) {
    const TapRange inputs = axis.reach(output, output);
    words[4 * output] = static_cast<std::uint32_t>(inputs.first - origin);
    words[4 * output + 1] = static_cast<std::uint32_t>(inputs.last - origin);
    std::span<const float> weights = axis.taps->weights(axis.start + output);
    weights = weights.subspan(std::min<std::int64_t>(axis.first_tap, std::ssize(weights)));
    weights = weights.first(std::min<std::int64_t>(axis.tap_count, std::ssize(weights)));
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const std::int64_t at =
          taps > 2 ? 4 * ((1 + tap / 4) * axis.extent + output) + tap % 4 : 4 * output + 2 + tap;
      words[at] = std::bit_cast<std::uint32_t>(padded_weight(weights, tap, taps));
    }
  }
  builder_.parameter(name + "_table", {append(words), axis.extent});
  builder_.parameter(name + "_taps", taps);
  return Key::object({{"name", name}, {"held", taps <= kHeldTaps ? taps : 0}});
}

void ResampleDeclarations::locator(std::span<const ResampleAxis> axes, std::int64_t first_address,
                                   std::int64_t tap_multiple) {
  std::vector<Key> steps;
  std::vector<Key> filters;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const ResampleAxis& axis = axes[axes.size() - 1 - i];
    const std::string name = fmt::format("axis{}", i);
    if (i + 1 < axes.size()) builder_.divisor(name + "_extent", axis.extent, Dividend::any);
    builder_.parameter(name + "_stride", axis.stride);
    if (problem_.cropped()) builder_.parameter(name + "_inside", {axis.inside_begin, axis.inside_end});
    steps.push_back(Key::object({{"name", name}, {"filtered", axis.taps != nullptr}}));
    if (axis.taps == nullptr) continue;
    filters.push_back(filter(name, axis, round_up(axis.tap_count, filters.empty() ? tap_multiple : 1)));
  }
  builder_.parameter("first_address", first_address);
  builder_.set({{"axes", steps}, {"filters", filters}});
}

void ResampleDeclarations::finish(bool in_runs) {
  if (table_.empty()) table_.resize(4);
  builder_.bind_table(std::move(table_));
  const auto format = [&](const View& view) {
    return problem_.nearest ? bits_format(view.element_bytes()) : dtype_name(view.dtype);
  };
  const View packed{.dtype = problem_.after != nullptr ? problem_.resampled : problem_.output.dtype};
  const std::int64_t output_lanes = 4 / problem_.output.element_bytes();
  const bool weighs_integers = !problem_.nearest && !is_float(problem_.input.dtype);
  builder_.formats({format(problem_.input), format(packed)});
  builder_.integer_store(problem_.integers);
  if (problem_.after != nullptr)
    builder_.set({{"after", declare_function(builder_, "after_resampling", *problem_.after,
                                             {output_lanes, kAnyStart, in_runs})}});
  if (problem_.cropped()) builder_.parameter("fill", problem_.fill);
  builder_.set(
      {{"nearest", problem_.nearest},
       {"cropped", problem_.cropped()},
       {"input_element", fmt::format("{}_{}", weighs_integers ? "factor" : "lane", format(problem_.input))},
       {"input_size", problem_.input.element_bytes()},
       {"input_lanes", 4 / problem_.input.element_bytes()},
       {"output_lanes", output_lanes},
       {"packed_lanes", 4 / packed.element_bytes()},
       {"packed_format", format(packed)}});
}

std::int64_t row_alignment(const Resampling& problem, std::size_t first_inner) {
  Ints terms{problem.input_range().begin};
  for (std::size_t axis = 0; axis < first_inner; ++axis) terms.push_back(problem.axes[axis].stride);
  return alignment_of(terms);
}

}  // namespace wgops::kernels
