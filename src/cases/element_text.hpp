#pragma once

#include <fmt/format.h>

#include <cmath>
#include <string>

#include "core/dtype.hpp"

namespace wgops::cases {

/// The shortest text that gives the element back, but for a NaN's payload.
inline std::string element_text(DType dtype, std::uint64_t bits) {
  if (dtype == DType::int64) return fmt::to_string(static_cast<std::int64_t>(bits));
  if (dtype == DType::uint64 || dtype == DType::boolean) return fmt::to_string(bits);
  const double value = decode(dtype, bits);
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  const bool single = is_float(dtype) && dtype != DType::float64;
  return single ? fmt::to_string(static_cast<float>(value)) : fmt::to_string(value);
}

}  // namespace wgops::cases
