// Reads that block until the GPU is done.
#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <future>
#include <vector>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "runtime/transfer.hpp"

namespace wgops::runtime {
namespace {

/// Waits for the batch, and maps the readback buffer.
const std::byte* map_readback(Context& context, std::uint64_t bytes) {
  using Outcome = std::promise<bool>;
  context.batch.submit();
  // On the heap, because the callback may come from another thread's poll, or after an error here.
  std::future<bool> mapped;
  context.gpu->checked("read from the device", [&] {
    auto* const outcome = new Outcome;
    mapped = outcome->get_future();
    wgpuBufferMapAsync(context.readback.get(), WGPUMapMode_Read, 0, bytes,
                       {.mode = WGPUCallbackMode_AllowSpontaneous,
                        .callback =
                            [](WGPUMapAsyncStatus status, WGPUStringView, void* state, void*) {
                              const std::unique_ptr<Outcome> held(static_cast<Outcome*>(state));
                              held->set_value(status == WGPUMapAsyncStatus_Success);
                            },
                        .userdata1 = outcome});
  });
  context.batch.wait();
  if (mapped.wait_for(std::chrono::seconds(30)) != std::future_status::ready || !mapped.get()) {
    context.readback.reset();
    context.gpu->check_alive();
    fail<DeviceError>("cannot read from the device: mapping {} bytes failed", bytes);
  }
  const void* data = nullptr;
  context.gpu->guarded("read from the device",
                       [&] { data = wgpuBufferGetConstMappedRange(context.readback.get(), 0, bytes); });
  return static_cast<const std::byte*>(data);
}

std::uint64_t staged_bytes(const ReadRange& range) { return round_up<std::uint64_t>(range.into.size(), 4); }

/// The ranges take `bytes` in all, which is at most one chunk.
void read_chunk(Context& context, const Buffer& buffer, std::span<const ReadRange> ranges,
                std::uint64_t bytes) {
  if (!context.readback || wgpuBufferGetSize(context.readback.get()) < bytes) {
    context.readback =
        context.gpu->create_buffer(std::bit_ceil(bytes), WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
  }
  std::uint64_t at = 0;
  for (const ReadRange& range : ranges) {
    const Stretch from = buffer.at(range.offset);
    wgpuCommandEncoderCopyBufferToBuffer(context.batch.encoder(), from.handle, from.offset,
                                         context.readback.get(), at, staged_bytes(range));
    context.batch.watch(from.handle);
    at += staged_bytes(range);
  }
  const std::byte* staged = map_readback(context, bytes);
  for (const ReadRange& range : ranges) {
    std::memcpy(range.into.data(), staged, range.into.size());
    staged += staged_bytes(range);
  }
  wgpuBufferUnmap(context.readback.get());
}

}  // namespace

void read_ranges(Context& context, const Buffer& buffer, std::span<const ReadRange> ranges) {
  const std::uint64_t chunk = chunk_bytes(context);
  std::vector<ReadRange> pieces;
  std::uint64_t bytes = 0;
  for (const ReadRange& range : ranges) {
    for (std::uint64_t at = 0; at < range.into.size();) {
      const auto length =
          std::min<std::uint64_t>({chunk - bytes, buffer.at(range.offset + at).size, range.into.size() - at});
      pieces.push_back({range.offset + at, range.into.subspan(at, length)});
      bytes += staged_bytes(pieces.back());
      at += length;
      if (bytes < chunk) continue;
      read_chunk(context, buffer, pieces, bytes);
      pieces.clear();
      bytes = 0;
    }
  }
  if (bytes > 0) read_chunk(context, buffer, pieces, bytes);
}

}  // namespace wgops::runtime
