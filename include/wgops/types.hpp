#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace wgops {

enum class DType {
  float32,
  float16,
  bfloat16,
  float64,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  boolean,
  int4,  ///< two to a byte, the first in the low bits. Only Cast and the quantizing operators take these
  uint4,
};

/// NumPy's name for it: "float32", "bool".
std::string_view dtype_name(DType dtype);
/// The inverse of `dtype_name`. Throws InvalidArgument.
DType parse_dtype(std::string_view name);
/// Bytes an element. A bool takes one. Throws Unsupported for a 4-bit dtype: see `TensorSpec::bytes`.
std::size_t dtype_size(DType dtype);

/// The dtype of a C++ type. float16 and bfloat16 have none: pass those as bytes.
template <class T>
constexpr DType dtype_of() {
  using U = std::remove_cv_t<T>;
  static_assert(std::is_arithmetic_v<U> && sizeof(U) <= 8, "no dtype for this type");
  if constexpr (std::is_same_v<U, bool>) return DType::boolean;
  if constexpr (std::is_floating_point_v<U>) return sizeof(U) == 4 ? DType::float32 : DType::float64;
  if constexpr (sizeof(U) == 1) return std::is_signed_v<U> ? DType::int8 : DType::uint8;
  if constexpr (sizeof(U) == 2) return std::is_signed_v<U> ? DType::int16 : DType::uint16;
  if constexpr (sizeof(U) == 4) return std::is_signed_v<U> ? DType::int32 : DType::uint32;
  return std::is_signed_v<U> ? DType::int64 : DType::uint64;
}

using Shape = std::vector<std::int64_t>;

/// A dense, row-major tensor, packed as NumPy holds it.
struct TensorSpec {
  DType dtype = DType::float32;
  Shape shape = {};

  /// Both throw for a negative extent, or for a rank or size past the limits of docs/limits.md.
  std::uint64_t elements() const;
  std::uint64_t bytes() const;

  bool operator==(const TensorSpec&) const = default;
};

using Ints = std::vector<std::int64_t>;
using Floats = std::vector<double>;
/// Integers are accepted where floats are expected.
using Attribute = std::variant<std::int64_t, double, std::string, Ints, Floats>;
/// ONNX's attributes by name, and with them the operands that the host reads (`repeats`, `scales`).
using Attributes = std::map<std::string, Attribute, std::less<>>;

}  // namespace wgops
