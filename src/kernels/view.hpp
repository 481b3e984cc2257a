#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/plan.hpp"

namespace wgops::kernels {

/// An operand as a kernel sees it: a byte address for each point of an index space.
struct View {
  Slot slot;
  DType dtype = DType::float32;
  std::int64_t offset = 0;  ///< of index 0, in bytes from the start of the slot's buffer
  Ints strides;             ///< in bytes, signed, outermost first

  std::int64_t element_bytes() const { return static_cast<std::int64_t>(dtype_size(dtype)); }
  bool operator==(const View&) const = default;
};

/// Bytes of a buffer, from `begin` up to `end`.
struct ByteRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// A part of an index space.
struct Box {
  Ints start;
  Shape shape;
};

std::int64_t volume(const Shape& shape);
Ints dense_byte_strides(const Shape& shape, DType dtype);
/// The unsigned dtype of that width: how movement sees an element.
DType bits_dtype(std::int64_t bytes);

/// The bytes that a non-empty view touches.
ByteRange reach(const View& view, const Shape& shape);
/// The view whose index 0 is `start` of this one.
View shifted(View view, const Ints& start);

/// Drops unit axes, and merges neighbours that are contiguous in every view. Leaves at least one axis.
void simplify(Shape& shape, std::span<View> views);

/// The largest of 16, 8, 4, 2 and 1 that divides every value.
std::int64_t alignment_of(std::span<const std::int64_t> values);
inline std::int64_t alignment_of(std::initializer_list<std::int64_t> values) {
  return alignment_of(std::span(values.begin(), values.size()));
}

/// Cuts `shape` into boxes that fit, in order, each contiguous in a dense tensor. One element must fit.
void for_each_flat_box(const Shape& shape, const std::function<bool(const Box&)>& fits,
                       const std::function<void(const Box&)>& visit);

}  // namespace wgops::kernels
