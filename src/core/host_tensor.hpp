#pragma once

#include <wgops/graph.hpp>
#include <wgops/types.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "core/dtype.hpp"

namespace wgops {

static_assert(std::endian::native == std::endian::little, "WebGPU buffers are little-endian");

/// In a browser, a larger constant goes to the GPU without entering WebAssembly's memory. Planning reads none
/// so large, unless it is float64.
inline constexpr std::uint64_t kMaxLocalBytes = 64 << 10;

inline bool may_be_remote(const TensorSpec& spec) {
  return spec.bytes() > kMaxLocalBytes && spec.dtype != DType::float64;
}

/// A tensor in host memory.
struct HostTensor {
  TensorSpec spec;
  std::vector<std::byte> data;
  std::shared_ptr<const runtime::RemoteBytes> remote;  ///< if set, `data` is empty

  HostTensor() = default;
  explicit HostTensor(TensorSpec of) : spec(std::move(of)), data(spec.bytes()) {}

  /// An element's bytes, as `encode` and `decode` hold them.
  std::uint64_t bits(std::uint64_t index) const {
    if (is_four_bit(spec.dtype))
      return std::to_integer<std::uint64_t>(data[index / 2]) >> (index % 2 * 4) & 15;
    const std::size_t size = dtype_size(spec.dtype);
    std::uint64_t value = 0;
    std::memcpy(&value, &data[index * size], size);
    return value;
  }

  void set_bits(std::uint64_t index, std::uint64_t value) {
    if (is_four_bit(spec.dtype)) {
      const std::uint64_t shift = index % 2 * 4;
      data[index / 2] &= static_cast<std::byte>(0xf0 >> shift);
      data[index / 2] |= static_cast<std::byte>((value & 15) << shift);
      return;
    }
    const std::size_t size = dtype_size(spec.dtype);
    std::memcpy(&data[index * size], &value, size);
  }
};

}  // namespace wgops
