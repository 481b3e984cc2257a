#include "reference/convert.hpp"

#include <bit>
#include <cstring>
#include <vector>

#include "core/dtype.hpp"

namespace wgops::reference {
namespace {

template <class T, class Convert>
void load(const std::byte* elements, std::span<double> values, Convert convert) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    T element;
    std::memcpy(&element, elements + i * sizeof(T), sizeof(T));
    values[i] = convert(element);
  }
}

template <class T, class Convert>
void store(std::span<const double> values, std::byte* elements, Convert convert) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto element = static_cast<T>(convert(values[i]));
    std::memcpy(elements + i * sizeof(T), &element, sizeof(T));
  }
}

template <DType Type>
const double* table_of() {
  static const std::vector<double> table = [] {
    std::vector<double> all(1 << 16);
    for (std::size_t bits = 0; bits < all.size(); ++bits) all[bits] = decode(Type, bits);
    return all;
  }();
  return table.data();
}

/// A normal number only needs its mantissa rounded and its exponent rebased.
template <DType Type, int MantissaBits, int Bias>
std::uint64_t encode_half(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023;
  if (exponent <= -Bias || exponent > Bias) return encode(Type, value);
  constexpr int kDropped = 52 - MantissaBits;
  const std::uint64_t rebased = (bits << 1 >> 1) - (std::uint64_t{1023 - Bias} << 52);
  const std::uint64_t to_even = (std::uint64_t{1} << (kDropped - 1)) - 1 + (rebased >> kDropped & 1);
  return (bits >> 63 << 15) | (rebased + to_even) >> kDropped;
}

}  // namespace

const double* half_values(DType dtype) {
  if (dtype == DType::float16) return table_of<DType::float16>();
  return dtype == DType::bfloat16 ? table_of<DType::bfloat16>() : nullptr;
}

void decode_run(DType dtype, const std::byte* elements, std::span<double> values) {
  const auto as_is = [](auto element) { return element; };
  if (dtype == DType::float32) return load<float>(elements, values, as_is);
  if (dtype == DType::uint8) return load<std::uint8_t>(elements, values, as_is);
  if (const double* table = half_values(dtype))
    return load<std::uint16_t>(elements, values, [table](std::uint16_t bits) { return table[bits]; });
  const std::size_t size = dtype_size(dtype);
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, elements + i * size, size);
    values[i] = decode(dtype, bits);
  }
}

void encode_run(DType dtype, std::span<const double> values, std::byte* elements) {
  if (dtype == DType::float32) return store<float>(values, elements, [](double value) { return value; });
  if (dtype == DType::float16)
    return store<std::uint16_t>(values, elements, encode_half<DType::float16, 10, 15>);
  if (dtype == DType::bfloat16)
    return store<std::uint16_t>(values, elements, encode_half<DType::bfloat16, 7, 127>);
  const std::size_t size = dtype_size(dtype);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t bits = encode(dtype, values[i]);
    std::memcpy(elements + i * size, &bits, size);
  }
}

}  // namespace wgops::reference
