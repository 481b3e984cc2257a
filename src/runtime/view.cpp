#include <wgops/device.hpp>

#include <utility>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "runtime/context.hpp"

namespace wgops {
namespace {

/// In elements, and empty where they come to the same as a dense tensor.
Ints element_strides(const TensorSpec& spec, const Ints& byte_strides) {
  if (byte_strides.empty()) return {};
  if (byte_strides.size() != spec.shape.size()) {
    fail("byte_strides {} must have {} values, the rank of {}", byte_strides, spec.shape.size(),
         to_string(spec));
  }
  const auto size = static_cast<std::int64_t>(dtype_size(spec.dtype));
  for (const std::int64_t stride : byte_strides) {
    if (stride < 0 || stride % size != 0) {
      fail("byte_strides {} holds {}, but a stride is a multiple of the element's {} bytes, and not negative",
           byte_strides, stride, size);
    }
  }
  if (spec.elements() == 0) return {};
  const Ints dense = dense_strides(spec.shape);
  Ints strides = dense;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (spec.shape[axis] > 1) strides[axis] = byte_strides[axis] / size;
  }
  return strides == dense ? Ints{} : strides;
}

/// From the first element to the end of the last. Wide enough that no stride overflows it.
unsigned __int128 span_bytes(const TensorSpec& spec, const Ints& strides) {
  if (strides.empty()) return spec.bytes();
  unsigned __int128 last = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    last += static_cast<unsigned __int128>(spec.shape[axis] - 1) * strides[axis];
  }
  return (last + 1) * dtype_size(spec.dtype);
}

void check_buffer(WGPUBuffer buffer, const TensorSpec& spec, std::uint64_t offset, const Ints& strides) {
  if (buffer == nullptr) fail("the buffer is null");
  if (const WGPUBufferUsage usage = wgpuBufferGetUsage(buffer); (usage & WGPUBufferUsage_Storage) == 0) {
    fail("the buffer's usage is {:#x}, which lacks Storage", usage);
  }
  if (offset % 4 != 0) fail("offset is {}, but must be a multiple of 4", offset);
  const auto end = round_up<unsigned __int128>(offset + span_bytes(spec, strides), 4);
  if (const std::uint64_t size = wgpuBufferGetSize(buffer); end > size) {
    fail("{} at offset {} needs {} bytes, its end rounded up to 4, but the buffer has {}", to_string(spec),
         offset, end, size);
  }
}

}  // namespace

Tensor Device::view(WGPUBuffer buffer, const TensorSpec& spec, std::uint64_t offset,
                    const Ints& byte_strides) const {
  return with_context("view", [&] {
    Ints strides = element_strides(spec, byte_strides);
    check_buffer(buffer, spec, offset, strides);
    const std::scoped_lock lock(context_->mutex);
    return runtime::Access::tensor({.context = context_,
                                    .buffer = context_->buffers.adopt(buffer),
                                    .spec = spec,
                                    .offset = offset,
                                    .strides = std::move(strides)});
  });
}

}  // namespace wgops
