#pragma once

#include <wgops/wgops.hpp>

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "host_support.hpp"
#include "runtime/handle.hpp"
#include "runtime/hooks.hpp"

namespace wgops::testing {

using Bytes = std::vector<std::uint8_t>;
using Words = std::vector<std::int32_t>;

template <class T = std::int32_t>
std::vector<T> counting(std::size_t count, int first = 0) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), static_cast<T>(first));
  return values;
}

template <class T>
Tensor upload(const Device& device, const std::vector<T>& values, const Shape& shape) {
  return device.upload(std::span(values), shape);
}

template <class T>
void write(const Tensor& tensor, const std::vector<T>& values) {
  tensor.write(std::as_bytes(std::span(values)));
}

/// A buffer as a host program would make it.
inline runtime::Owned<WGPUBuffer> host_buffer(const Device& device, std::uint64_t size,
                                              WGPUBufferUsage usage = WGPUBufferUsage_Storage |
                                                                      WGPUBufferUsage_CopySrc |
                                                                      WGPUBufferUsage_CopyDst) {
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = size};
  return runtime::Owned<WGPUBuffer>(wgpuDeviceCreateBuffer(device.handle(), &descriptor));
}

inline void check_device_works(const Device& device) {
  CHECK(transpose(upload(device, counting(6), {2, 3})).download<std::int32_t>() == Words{0, 3, 1, 4, 2, 5});
}

}  // namespace wgops::testing
