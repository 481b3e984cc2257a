#include "core/dtype.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "core/fail.hpp"

namespace wgops {
namespace {

constexpr std::array kDTypes{DType::float32, DType::float16, DType::bfloat16, DType::float64, DType::int8,
                             DType::int16,   DType::int32,   DType::int64,    DType::uint8,   DType::uint16,
                             DType::uint32,  DType::uint64,  DType::boolean,  DType::int4,    DType::uint4};
constexpr std::array<std::string_view, kDTypes.size()> kNames{
    "float32", "float16", "bfloat16", "float64", "int8", "int16", "int32", "int64",
    "uint8",   "uint16",  "uint32",   "uint64",  "bool", "int4",  "uint4"};
constexpr std::array<std::size_t, 13> kSizes{4, 2, 2, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1};
constexpr std::array<std::int64_t, kDTypes.size()> kOnnxNumbers{1, 10, 16, 11, 3, 5,  6, 7,
                                                                2, 4,  12, 13, 9, 22, 21};

std::size_t index_of(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  if (index >= kDTypes.size()) fail("{} is no dtype", static_cast<int>(dtype));
  return index;
}

/// A 16-bit float format.
struct Half {
  int mantissa_bits;
  int bias;

  std::uint64_t infinity() const { return static_cast<std::uint64_t>(2 * bias + 1) << mantissa_bits; }

  std::uint64_t encode(double value) const {
    const std::uint64_t sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | infinity() | (std::uint64_t{1} << (mantissa_bits - 1));
    if (std::isinf(value)) return sign | infinity();
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    const double steps = std::nearbyint(std::ldexp(std::abs(value), mantissa_bits - exponent));
    const std::uint64_t base = static_cast<std::uint64_t>(exponent + bias - 1) << mantissa_bits;
    return sign | std::min(base + static_cast<std::uint64_t>(steps), infinity());
  }

  double decode(std::uint64_t bits) const {
    const double sign = (bits & 0x8000) != 0 ? -1 : 1;
    const std::uint64_t magnitude = bits & 0x7fff;
    if (magnitude > infinity()) return std::numeric_limits<double>::quiet_NaN();
    if (magnitude == infinity()) return sign * std::numeric_limits<double>::infinity();
    const int exponent = std::max(static_cast<int>(magnitude >> mantissa_bits), 1);
    const std::uint64_t steps = magnitude - (static_cast<std::uint64_t>(exponent - 1) << mantissa_bits);
    return sign * std::ldexp(static_cast<double>(steps), exponent - bias - mantissa_bits);
  }
};

constexpr Half kFloat16{10, 15};
constexpr Half kBFloat16{7, 127};

std::uint64_t encode_integer(DType dtype, double value) {
  if (std::isnan(value)) return 0;
  const int bits = is_four_bit(dtype) ? 4 : 8 * static_cast<int>(dtype_size(dtype));
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - bits);
  const double whole = std::nearbyint(value);
  if (!is_signed_integer(dtype)) {
    return whole >= std::ldexp(1.0, bits) ? ones : static_cast<std::uint64_t>(std::max(whole, 0.0));
  }
  const double bound = std::ldexp(1.0, bits - 1);
  if (whole >= bound) return ones >> 1;
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(std::max(whole, -bound))) & ones;
}

}  // namespace

std::string_view dtype_name(DType dtype) { return kNames[index_of(dtype)]; }

std::size_t dtype_size(DType dtype) {
  if (is_four_bit(dtype))
    fail<Unsupported>("{} packs two elements into a byte, and only whole bytes will do here",
                      dtype_name(dtype));
  return kSizes[index_of(dtype)];
}

DType parse_dtype(std::string_view name) {
  const auto found = std::ranges::find(kNames, name);
  if (found == kNames.end()) fail("unknown dtype '{}'; the dtypes are {}", name, fmt::join(kNames, ", "));
  return kDTypes[found - kNames.begin()];
}

std::span<const DType> all_dtypes() { return std::span(kDTypes).first(kSizes.size()); }
bool is_float(DType dtype) { return dtype <= DType::float64; }
bool is_signed_integer(DType dtype) { return dtype >= DType::int8 && dtype <= DType::int64; }
bool is_integer(DType dtype) { return dtype >= DType::int8 && dtype <= DType::uint64; }

std::uint64_t encode(DType dtype, double value) {
  switch (dtype) {
    case DType::float32:
      return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case DType::float16:
      return kFloat16.encode(value);
    case DType::bfloat16:
      return kBFloat16.encode(value);
    case DType::float64:
      return std::bit_cast<std::uint64_t>(value);
    case DType::boolean:
      return value != 0 ? 1 : 0;
    default:
      return encode_integer(dtype, value);
  }
}

double decode(DType dtype, std::uint64_t bits) {
  switch (dtype) {
    case DType::float32:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case DType::float16:
      return kFloat16.decode(bits);
    case DType::bfloat16:
      return kBFloat16.decode(bits);
    case DType::float64:
      return std::bit_cast<double>(bits);
    case DType::int4:
    case DType::uint4:
      return static_cast<double>(whole_value(dtype, bits));
    default:
      const std::size_t unused = 64 - 8 * dtype_size(dtype);
      if (!is_signed_integer(dtype)) return static_cast<double>(bits << unused >> unused);
      return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
  }
}

__int128 whole_value(DType dtype, std::uint64_t bits) {
  const std::size_t unused = 64 - (is_four_bit(dtype) ? 4 : 8 * dtype_size(dtype));
  if (is_signed_integer(dtype) || dtype == DType::int4)
    return static_cast<std::int64_t>(bits << unused) >> unused;
  return dtype == DType::boolean ? std::min<std::uint64_t>(bits << unused, 1) : bits << unused >> unused;
}

std::optional<DType> dtype_of_onnx(std::int64_t number) {
  const auto found = std::ranges::find(kOnnxNumbers, number);
  return found == kOnnxNumbers.end() ? std::nullopt : std::optional(kDTypes[found - kOnnxNumbers.begin()]);
}

}  // namespace wgops
