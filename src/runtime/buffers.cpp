#include "runtime/buffers.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "runtime/bounds.hpp"

namespace wgops::runtime {
namespace {

constexpr std::uint64_t kPadding = 16;

}  // namespace

Stretch Buffer::at(std::uint64_t offset) const {
  if (segment_bytes == 0) return {handle.get(), offset, size - offset};
  const std::uint64_t segment = offset / segment_bytes;
  return {(segment == 0 ? handle : later_segments.at(segment - 1)).get(), offset % segment_bytes,
          std::min((segment + 1) * segment_bytes, size) - offset};
}

Buffers::Buffers(const Gpu& gpu, Batch& batch, std::recursive_mutex& mutex,
                 std::function<void(const Buffer&)> on_release)
    : gpu_(gpu), batch_(batch), mutex_(mutex), on_release_(std::move(on_release)) {
  pool_.reserve(kMaxPooledBuffers + 1);  // `take_back` runs in destructors, and must not throw
}

std::uint64_t Buffers::capacity_for(std::uint64_t bytes) const {
  const std::uint64_t largest = round_down(gpu_.limits().max_buffer_bytes, kPadding);
  const std::uint64_t padded = std::max(round_up(bytes, kPadding), kPadding);
  if (padded > largest) {
    fail<Unsupported>("a tensor of {} bytes is larger than the device's largest buffer, of {} bytes", bytes,
                      largest);
  }
  if (padded > kMaxPooledBytes) return padded;
  // Eight sizes to an octave, so that tensors of changing shapes find each other's buffers.
  return std::min(round_up(padded, std::max(std::bit_floor(padded) / 8, kPadding)), largest);
}

std::shared_ptr<Buffer> Buffers::allocate(std::uint64_t bytes, Writer writer) {
  gpu_.health().check();
  const std::uint64_t size = capacity_for(bytes);
  // Commands run in order, so they may reuse any buffer. A queue write would force a submission first.
  const auto found = std::find_if(pool_.rbegin(), pool_.rend(), [&](const auto& buffer) {
    return buffer->size == size && (writer == Writer::commands || !batch_.holds(buffer->last_batch));
  });
  if (found == pool_.rend()) {
    std::unique_ptr<Buffer> buffer = create(size);
    buffer->reusable = size <= kMaxPooledBytes;
    return lend(std::move(buffer));
  }
  std::unique_ptr<Buffer> buffer = std::move(*found);
  pool_.erase(std::next(found).base());
  pooled_bytes_ -= size;
  return lend(std::move(buffer));
}

std::shared_ptr<Buffer> Buffers::allocate_exact(std::uint64_t bytes) {
  capacity_for(bytes);
  return lend(create(bytes));
}

std::shared_ptr<Buffer> Buffers::adopt(WGPUBuffer handle) {
  if (const auto known = exposed_.find(handle); known != exposed_.end()) {
    if (std::shared_ptr<Buffer> buffer = known->second.lock()) return buffer;
  }
  wgpuBufferAddRef(handle);
  // An earlier view, gone by now, may have used the buffer in this batch.
  std::shared_ptr<Buffer> buffer = lend(std::make_unique<Buffer>(Buffer{.handle = Owned<WGPUBuffer>(handle),
                                                                        .size = wgpuBufferGetSize(handle),
                                                                        .usage = wgpuBufferGetUsage(handle),
                                                                        .id = ++last_id_,
                                                                        .last_batch = batch_.number(),
                                                                        .foreign = true}));
  expose(buffer);
  return buffer;
}

void Buffers::expose(const std::shared_ptr<Buffer>& buffer) {
  buffer->reusable = false;
  exposed_[buffer->handle.get()] = buffer;
}

std::unique_ptr<Buffer> Buffers::create(std::uint64_t size) {
  const WGPUBufferUsage usage = WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst;
  auto buffer = std::make_unique<Buffer>(Buffer{.size = size, .usage = usage, .id = ++last_id_});
  const auto create_segments = [&] {
    std::vector<Owned<WGPUBuffer>> later;
    for (std::uint64_t at = segment_bytes_; at < size; at += segment_bytes_)
      later.push_back(gpu_.create_buffer(std::min(size - at, segment_bytes_), usage));
    buffer->handle = gpu_.create_buffer(std::min(size, segment_bytes_), usage);
    buffer->segment_bytes = later.empty() ? 0 : segment_bytes_;
    buffer->later_segments = std::move(later);
  };
  batch_.make_room();
  try {
    create_segments();
  } catch (const DeviceError&) {
    // Give back all the memory that we can, and try once more.
    empty_pool();
    batch_.wait();
    create_segments();
  }
  held_bytes_ += size;
  peak_bytes_ = std::max(peak_bytes_, held_bytes_);
  return buffer;
}

void Buffers::empty_pool() {
  while (!pool_.empty()) release_oldest();
}

void Buffers::reset_peak() {
  empty_pool();
  peak_bytes_ = held_bytes_;
}

void Buffers::distrust() {
  empty_pool();
  last_distrusted_id_ = last_id_;
}

std::shared_ptr<Buffer> Buffers::lend(std::unique_ptr<Buffer> buffer) {
  return {buffer.release(), [this](Buffer* returned) { take_back(std::unique_ptr<Buffer>(returned)); }};
}

void Buffers::take_back(std::unique_ptr<Buffer> buffer) {
  const std::scoped_lock lock(mutex_);
  if (buffer->reusable && trusts(*buffer)) {
    pooled_bytes_ += buffer->size;
    pool_.push_back(std::move(buffer));
    while (pool_.size() > kMaxPooledBuffers || pooled_bytes_ > kMaxPooledBytes) release_oldest();
    return;
  }
  // Another thread may have adopted the handle anew while this one waited for the lock.
  const auto known = exposed_.find(buffer->handle.get());
  if (known != exposed_.end() && known->second.expired()) exposed_.erase(known);
  release(std::move(buffer));
}

void Buffers::release_oldest() {
  pooled_bytes_ -= pool_.front()->size;
  release(std::move(pool_.front()));
  pool_.erase(pool_.begin());
}

void Buffers::release(std::unique_ptr<Buffer> buffer) {
  on_release_(*buffer);
  if (!buffer->foreign) held_bytes_ -= buffer->size;
  if (!buffer->foreign && batch_.may_be_running(buffer->last_batch)) batch_.retire(buffer->size);
}

}  // namespace wgops::runtime
