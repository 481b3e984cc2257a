#include "core/shape.hpp"

#include <algorithm>

#include "core/dtype.hpp"
#include "core/fail.hpp"

namespace wgops {

std::uint64_t TensorSpec::elements() const {
  if (shape.size() > kMaxRank) fail<Unsupported>("rank {} is past the limit of {}", shape.size(), kMaxRank);
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    fail("shape {} has a negative extent", shape);
  }
  // Zeros are left out of the bound, so that the strides of an empty tensor cannot overflow either.
  const std::uint64_t most = is_four_bit(dtype) ? 2 * kMaxTensorBytes : kMaxTensorBytes / dtype_size(dtype);
  std::uint64_t product = 1;
  for (const std::int64_t extent : shape) {
    const auto factor = std::max<std::uint64_t>(extent, 1);
    if (factor > most / product) {
      fail<Unsupported>("{} is past the limit of {} bytes a tensor", to_string(*this), kMaxTensorBytes);
    }
    product *= factor;
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : product;
}

std::uint64_t TensorSpec::bytes() const {
  return is_four_bit(dtype) ? ceil_div(elements(), 2) : elements() * dtype_size(dtype);
}

TensorSpec stored_spec(const TensorSpec& spec) {
  return is_four_bit(spec.dtype) ? TensorSpec{DType::uint8, {static_cast<std::int64_t>(spec.bytes())}} : spec;
}

Ints dense_strides(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

std::string to_string(const TensorSpec& spec) {
  return fmt::format("{}{}", dtype_name(spec.dtype), spec.shape);
}

}  // namespace wgops
