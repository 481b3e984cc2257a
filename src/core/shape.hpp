#pragma once

#include <wgops/types.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>

namespace wgops {

inline constexpr std::size_t kMaxRank = 32;
inline constexpr std::uint64_t kMaxTensorBytes = std::uint64_t{1} << 38;

/// Row-major strides, in elements.
Ints dense_strides(const Shape& shape);

/// What kernels see of a tensor: one of 4 bits is a list of its bytes.
TensorSpec stored_spec(const TensorSpec& spec);

/// "float32[2, 3]".
std::string to_string(const TensorSpec& spec);

template <class T>
constexpr T ceil_div(T value, std::type_identity_t<T> step) {
  return (value + step - 1) / step;
}

template <class T>
constexpr T round_up(T value, std::type_identity_t<T> step) {
  return ceil_div(value, step) * step;
}

template <class T>
constexpr T round_down(T value, std::type_identity_t<T> step) {
  return value / step * step;
}

/// Powers of two. Neither is under 1.
constexpr std::int64_t power_at_most(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(value, 1)));
}

constexpr std::int64_t power_at_least(std::int64_t value) { return power_at_most(2 * value - 1); }

}  // namespace wgops
