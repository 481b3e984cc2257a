#include "kernels/view.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

using Fits = std::function<bool(const Box&)>;
using Visit = std::function<void(const Box&)>;

/// The longest extent along `axis`, up to `most`, at which `box` fits. 0 if there is none.
std::int64_t longest_fit(Box box, std::size_t axis, std::int64_t most, const Fits& fits) {
  std::int64_t good = 0;
  std::int64_t bad = most + 1;
  for (std::int64_t trial = most; bad - good > 1; trial = (good + bad) / 2) {
    box.shape[axis] = trial;
    (fits(box) ? good : bad) = trial;
  }
  // Cuts at multiples of 16 leave the next box as well aligned as this one.
  return good < most && good > 16 ? round_down(good, 16) : good;
}

void cut_axis(Box box, std::size_t axis, const Fits& fits, const Visit& visit) {
  if (axis == box.shape.size()) fail<Unsupported>("the device's binding limit is too small for one element");
  const std::int64_t extent = box.shape[axis];
  while (box.start[axis] < extent) {
    const std::int64_t count = longest_fit(box, axis, extent - box.start[axis], fits);
    box.shape[axis] = std::max<std::int64_t>(count, 1);
    if (count > 0) {
      visit(box);
    } else {
      cut_axis(box, axis + 1, fits, visit);
    }
    box.start[axis] += box.shape[axis];
  }
}

}  // namespace

std::int64_t volume(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

Ints dense_byte_strides(const Shape& shape, DType dtype) {
  Ints strides = dense_strides(shape);
  for (std::int64_t& stride : strides) stride *= static_cast<std::int64_t>(dtype_size(dtype));
  return strides;
}

DType bits_dtype(std::int64_t bytes) {
  if (bytes <= 2) return bytes == 1 ? DType::uint8 : DType::uint16;
  return bytes == 4 ? DType::uint32 : DType::uint64;
}

ByteRange reach(const View& view, const Shape& shape) {
  ByteRange range{view.offset, view.offset + view.element_bytes()};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t distance = (shape[axis] - 1) * view.strides[axis];
    (distance < 0 ? range.begin : range.end) += distance;
  }
  return range;
}

View shifted(View view, const Ints& start) {
  view.offset = std::inner_product(start.begin(), start.end(), view.strides.begin(), view.offset);
  return view;
}

void simplify(Shape& shape, std::span<View> views) {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool merges = kept > 0 && std::ranges::all_of(views, [&](const View& view) {
                          return view.strides[kept - 1] == view.strides[axis] * shape[axis];
                        });
    if (merges) {
      shape[kept - 1] *= shape[axis];
    } else {
      shape[kept++] = shape[axis];
    }
    for (View& view : views) view.strides[kept - 1] = view.strides[axis];
  }
  shape.resize(kept);
  for (View& view : views) view.strides.resize(kept);
  if (kept > 0) return;
  shape = {1};
  for (View& view : views) view.strides = {view.element_bytes()};
}

std::int64_t alignment_of(std::span<const std::int64_t> values) {
  const std::int64_t bits = std::accumulate(values.begin(), values.end(), std::int64_t{16}, std::bit_or{});
  return bits & -bits;
}

void for_each_flat_box(const Shape& shape, const Fits& fits, const Visit& visit) {
  cut_axis({Ints(shape.size(), 0), shape}, 0, fits, visit);
}

}  // namespace wgops::kernels
