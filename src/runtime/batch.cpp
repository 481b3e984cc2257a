#include "runtime/batch.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/fail.hpp"
#include "runtime/bounds.hpp"
#include "runtime/native.hpp"

namespace wgops::runtime {
namespace {

/// A driver that sleeps until the GPU is done may wake most of a millisecond late.
constexpr std::chrono::milliseconds kLongestSpin{25};

using Counter = std::shared_ptr<std::atomic<std::size_t>>;

void count_when_done(WGPUQueue queue, const Counter& counter) {
  wgpuQueueOnSubmittedWorkDone(queue,
                               {.mode = WGPUCallbackMode_AllowSpontaneous,
                                .callback =
                                    [](WGPUQueueWorkDoneStatus, void* shared, void*) {
                                      const std::unique_ptr<Counter> held(static_cast<Counter*>(shared));
                                      ++**held;
                                    },
                                .userdata1 = new Counter(counter)});
}

}  // namespace

WGPUComputePassEncoder Batch::pass(std::size_t dispatches) {
  open();
  commands_ += dispatches - 1;
  if (!pass_) pass_.reset(wgpuCommandEncoderBeginComputePass(encoder_.get(), nullptr));
  return pass_.get();
}

WGPUCommandEncoder Batch::encoder() {
  open();
  end_pass();
  return encoder_.get();
}

void Batch::write(WGPUBuffer buffer, std::uint64_t offset, std::span<const std::byte> bytes) {
  make_room();
  gpu_.checked("write to a buffer",
               [&] { wgpuQueueWriteBuffer(gpu_.queue(), buffer, offset, bytes.data(), bytes.size()); });
  has_writes_ = true;
  // Each write takes a staging buffer, which costs far more than a few bytes would suggest.
  constexpr std::uint64_t kStagingOverhead = 64 << 10;
  retire(bytes.size() + kStagingOverhead);
}

void Batch::watch(WGPUBuffer buffer) {
  const bool bindable =
      (wgpuBufferGetUsage(buffer) & WGPUBufferUsage_Storage) != 0 && wgpuBufferGetSize(buffer) >= 4;
  if (!bindable || std::ranges::count(watched_, buffer, &Owned<WGPUBuffer>::get) > 0) return;
  wgpuBufferAddRef(buffer);
  watched_.emplace_back(buffer);
}

void Batch::make_room() {
  if (retired_ > kMaxRetiredBytes / 4) submit();
}

void Batch::submit() {
  gpu_.health().check();
  if (!encoder_ && !has_writes_ && retired_ == 0) return;
  const Owned<WGPUCommandBuffer> commands = finish();
  WGPUCommandBuffer handle = commands.get();
  gpu_.guarded("submit work", [&] { wgpuQueueSubmit(gpu_.queue(), handle != nullptr ? 1 : 0, &handle); });
  count_when_done(gpu_.queue(), finished_);
  in_flight_.push_back(std::exchange(retired_, 0));
  has_writes_ = false;
  commands_ = 0;
  ++number_;
  throttle();
}

void Batch::wait() {
  submit();
  gpu_.guarded("wait for the GPU", [&] {
    const auto end = std::chrono::steady_clock::now() + kLongestSpin;
    // A software adapter needs the core.
    while (!gpu_.info().software && !is_idle() && std::chrono::steady_clock::now() < end)
      native::poll(gpu_.device(), {});
    native::wait(gpu_.device());
  });
}

void Batch::open() {
  if (commands_ >= kMaxBatchCommands) submit();
  if (!encoder_) {
    gpu_.check_alive();
    encoder_.reset(wgpuDeviceCreateCommandEncoder(gpu_.device(), nullptr));
  }
  gpu_.health().check();
  ++commands_;
}

void Batch::end_pass() {
  if (pass_) wgpuComputePassEncoderEnd(pass_.get());
  pass_.reset();
}

Owned<WGPUCommandBuffer> Batch::finish() {
  Owned<WGPUCommandBuffer> commands;
  if (!encoder_) return commands;
  try {
    // Errors in recorded commands surface here. Submitting such commands would abort the process.
    gpu_.checked("submit the batch", [&] {
      end_pass();
      commands.reset(wgpuCommandEncoderFinish(encoder_.get(), nullptr));
      encoder_.reset();
      probe_watched();
    });
  } catch (const DeviceError& error) {
    gpu_.health().set_failed(error.what());
    throw;
  }
  return commands;
}

/// A destroyed buffer is the one error that finishing leaves for the submit to find. Binding it finds it too.
void Batch::probe_watched() {
  if (watched_.empty()) return;
  const WGPUBindGroupLayoutEntry slot{.visibility = WGPUShaderStage_Compute,
                                      .buffer = {.type = WGPUBufferBindingType_ReadOnlyStorage}};
  const WGPUBindGroupLayoutDescriptor slots{.entryCount = 1, .entries = &slot};
  const Owned<WGPUBindGroupLayout> layout(wgpuDeviceCreateBindGroupLayout(gpu_.device(), &slots));
  for (const Owned<WGPUBuffer>& buffer : watched_) {
    const WGPUBindGroupEntry entry{.buffer = buffer.get(), .size = 4};
    const WGPUBindGroupDescriptor descriptor{.layout = layout.get(), .entryCount = 1, .entries = &entry};
    wgpuBindGroupRelease(wgpuDeviceCreateBindGroup(gpu_.device(), &descriptor));
  }
  watched_.clear();
}

void Batch::throttle() {
  const auto too_far_ahead = [&] {
    for (std::size_t count = finished_->exchange(0); count > 0; --count) in_flight_.pop_front();
    return in_flight_.size() > kMaxBatchesInFlight ||
           std::reduce(in_flight_.begin(), in_flight_.end()) > kMaxRetiredBytes;
  };
  // Polling rather than waiting, because a wait would also drain the batches that keep the GPU busy.
  while (too_far_ahead()) {
    gpu_.guarded("wait for the GPU", [&] { native::poll(gpu_.device(), std::chrono::microseconds(100)); });
  }
}

}  // namespace wgops::runtime
