#include "reference/index_map.hpp"

#include <algorithm>
#include <cstring>

#include "core/shape.hpp"

namespace wgops::reference {
namespace {

template <std::size_t Size>
std::byte* copy_elements(const std::byte* input, std::int64_t base, const Ints& terms, std::uint64_t outside,
                         std::byte* output) {
  for (const std::int64_t term : terms) {
    const std::int64_t index = base + term;
    std::memcpy(output, index < 0 ? static_cast<const void*>(&outside) : input + index * Size, Size);
    output += Size;
  }
  return output;
}

}  // namespace

HostTensor IndexMap::gather(const HostTensor& input, const TensorSpec& output, std::uint64_t outside) const {
  HostTensor result(output);
  if (result.data.empty()) return result;
  const std::size_t size = dtype_size(output.dtype);
  const auto copy = size == 1   ? copy_elements<1>
                    : size == 2 ? copy_elements<2>
                    : size == 4 ? copy_elements<4>
                                : copy_elements<8>;

  // The sums over the last axes are the same for every row, so they are worked out once.
  constexpr std::int64_t kLongestRow = 1 << 22;
  constexpr std::int64_t kLongEnough = 64;
  Ints row{0};
  std::size_t outer = axes_.size();
  while (outer > 0 && std::ssize(row) < kLongEnough &&
         axes_[outer - 1].extent * std::ssize(row) <= kLongestRow) {
    const Axis& axis = axes_[--outer];
    Ints longer;
    for (std::int64_t coordinate = 0; coordinate < axis.extent; ++coordinate) {
      const std::int64_t term = axis.term(coordinate);
      for (const std::int64_t rest : row) longer.push_back(term + rest);
    }
    row = std::move(longer);
  }

  std::byte* next = result.data.data();
  const auto walk = [&](const auto& self, std::size_t axis, std::int64_t base) -> void {
    if (axis == outer) {
      next = copy(input.data.data(), base, row, outside, next);
      return;
    }
    for (std::int64_t coordinate = 0; coordinate < axes_[axis].extent; ++coordinate) {
      self(self, axis + 1, base + axes_[axis].term(coordinate));
    }
  };
  walk(walk, 0, 0);
  return result;
}

std::int64_t IndexMap::index(std::uint64_t output_index) const {
  std::int64_t sum = 0;
  for (std::size_t axis = axes_.size(); axis-- > 0; output_index /= axes_[axis].extent) {
    sum += axes_[axis].term(static_cast<std::int64_t>(output_index % axes_[axis].extent));
  }
  return sum;
}

std::uint64_t IndexMap::element(const Source& input, std::uint64_t index, std::uint64_t outside) const {
  const std::int64_t from = this->index(index);
  return from < 0 ? outside : input(from);
}

IndexMap broadcast_map(Shape shape, const Shape& output) {
  shape.insert(shape.begin(), output.size() - shape.size(), 1);
  const Ints strides = dense_strides(shape);
  IndexMap map;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t stride = shape[axis] == 1 ? 0 : strides[axis];
    map.add_axis(output[axis], [stride](std::int64_t i) { return i * stride; });
  }
  return map;
}

}  // namespace wgops::reference
