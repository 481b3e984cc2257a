#include "kernels/resample/problem.hpp"

#include <algorithm>
#include <limits>

#include "core/shape.hpp"

namespace wgops::kernels {

TapRange ResampleAxis::reach(std::int64_t first, std::int64_t last) const {
  if (taps == nullptr) return {first, last};
  // Coordinates are monotonic, but an exact hit has fewer taps than its neighbours, and a border can shorten
  // any output's run, so a subset of the taps needs every output looked at.
  const bool ends_suffice = first_tap == 0 && tap_count == taps->most();
  TapRange range{std::numeric_limits<std::int64_t>::max(), 0};
  for (std::int64_t i = first; i <= last;
       i = ends_suffice && i == first + 1 ? std::max(i + 1, last - 1) : i + 1) {
    const std::int64_t begin = taps->first(start + i);
    const std::int64_t final_tap = std::ssize(taps->weights(start + i)) - 1;
    range.first = std::min(range.first, begin + std::min(first_tap, final_tap));
    range.last = std::max(range.last, begin + std::min(first_tap + tap_count - 1, final_tap));
  }
  return range;
}

Shape Resampling::shape() const {
  Shape extents(axes.size());
  std::ranges::transform(axes, extents.begin(), &ResampleAxis::extent);
  return extents;
}

std::int64_t Resampling::taps() const {
  std::int64_t product = 1;
  for (const ResampleAxis& axis : axes) product *= axis.tap_count;
  return product;
}

bool Resampling::cropped() const { return std::ranges::any_of(axes, &ResampleAxis::cropped); }

bool Resampling::shrinks() const {
  const ByteRange read = input_range();
  return volume(shape()) * input.element_bytes() < read.end - read.begin;
}

ByteRange Resampling::input_range() const {
  ByteRange range{input.offset, input.offset + input.element_bytes()};
  for (const ResampleAxis& axis : axes) {
    const TapRange inputs = axis.reach();
    range.begin += inputs.first * axis.stride;
    range.end += inputs.last * axis.stride;
  }
  return range;
}

ByteRange Resampling::output_range() const {
  return {output.offset, output.offset + volume(shape()) * output.element_bytes()};
}

std::int64_t Resampling::channels() const {
  return axes.back().plain() && axes.back().stride == input.element_bytes() ? axes.back().extent : 1;
}

std::int64_t Resampling::table_bytes() const {
  std::int64_t quads = 1;
  for (const ResampleAxis& axis : axes) {
    // One more than the weights need, for the tile kernel's spans.
    if (axis.taps != nullptr)
      quads += axis.extent * (2 + (axis.tap_count > 2 ? ceil_div(axis.tap_count, 4) : 0));
  }
  return 16 * quads;
}

Resampling Resampling::part(const Box& box) const {
  Resampling result = *this;
  const Ints output_strides = dense_strides(shape());
  std::int64_t skipped = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    ResampleAxis& axis = result.axes[i];
    skipped += box.start[i] * output_strides[i];
    axis.extent = box.shape[i];
    axis.inside_begin = std::clamp<std::int64_t>(axis.inside_begin - box.start[i], 0, axis.extent);
    axis.inside_end = std::clamp<std::int64_t>(axis.inside_end - box.start[i], 0, axis.extent);
    if (axis.taps != nullptr) {
      axis.start += box.start[i];
    } else {
      result.input.offset += box.start[i] * axis.stride;
    }
  }
  result.output.offset += skipped * output.element_bytes();
  if (skipped % 2 == 1) std::swap(result.fill[0], result.fill[1]);
  return result;
}

void Resampling::simplify() {
  std::vector<ResampleAxis> kept;
  for (ResampleAxis axis : axes) {
    if (axis.plain() && axis.extent == 1) continue;
    if (axis.plain() && !kept.empty() && kept.back().plain() &&
        kept.back().stride == axis.stride * axis.extent) {
      axis.extent *= kept.back().extent;
      axis.uncrop();
      kept.pop_back();
    }
    kept.push_back(axis);
  }
  if (kept.empty()) kept.emplace_back();
  axes = std::move(kept);
}

}  // namespace wgops::kernels
