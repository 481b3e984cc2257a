#pragma once

#include <wgops/types.hpp>

#include <cstdint>
#include <optional>
#include <span>

namespace wgops {

/// Those whose elements are whole bytes.
std::span<const DType> all_dtypes();
/// These only store numbers, and count as no integers below.
inline bool is_four_bit(DType dtype) { return dtype == DType::int4 || dtype == DType::uint4; }
bool is_float(DType dtype);
bool is_signed_integer(DType dtype);
/// Signed or unsigned; bool is neither.
bool is_integer(DType dtype);

/// The element nearest to `value`, in the low bytes. Ties go to even, integers saturate and take NaN as 0.
std::uint64_t encode(DType dtype, double value);
/// The value of the element in the low bytes of `bits`. 64-bit integers are rounded to double.
double decode(DType dtype, std::uint64_t bits);
/// The exact value of an integer or a bool.
__int128 whole_value(DType dtype, std::uint64_t bits);

/// From ONNX's number for an element type.
std::optional<DType> dtype_of_onnx(std::int64_t number);

}  // namespace wgops
