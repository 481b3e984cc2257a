#pragma once

#include <catch2/catch_test_macros.hpp>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/handle.hpp"
#include "runtime/native.hpp"

namespace wgops::testing {

/// An engine that opens its device by WebGPU's calls alone, at the default limits, with callbacks of its own.
class RawHost {
 public:
  using Buffer = runtime::Owned<WGPUBuffer>;

  RawHost() {
    const runtime::Owned<WGPUAdapter> adapter = std::move(runtime::native::enumerate_adapters().at(0));
    const WGPUDeviceDescriptor descriptor{
        .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                   .callback = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView,
                                                  void*, void*) {}},
        .uncapturedErrorCallbackInfo = {
            .callback =
                [](const WGPUDevice*, WGPUErrorType, WGPUStringView message, void* all, void*) {
                  static_cast<std::vector<std::string>*>(all)->push_back(runtime::from_wgpu(message));
                },
            .userdata1 = &errors_}};
    wgpuAdapterRequestDevice(
        adapter.get(), &descriptor,
        {.mode = WGPUCallbackMode_AllowSpontaneous,
         .callback = [](WGPURequestDeviceStatus, WGPUDevice given, WGPUStringView, void* device,
                        void*) { static_cast<runtime::Owned<WGPUDevice>*>(device)->reset(given); },
         .userdata1 = &device_});
    REQUIRE(device_);
    queue_.reset(wgpuDeviceGetQueue(device()));
  }
  RawHost(const RawHost&) = delete;
  RawHost& operator=(const RawHost&) = delete;

  WGPUDevice device() const { return device_.get(); }
  /// What the host's callback for uncaptured errors has received.
  const std::vector<std::string>& errors() const { return errors_; }

  Buffer create_buffer(std::uint64_t size, WGPUBufferUsage usage) const {
    const WGPUBufferDescriptor descriptor{.usage = usage, .size = size};
    return Buffer(wgpuDeviceCreateBuffer(device(), &descriptor));
  }

  /// Of the contents' size rounded up to 4, and no more.
  Buffer upload(std::span<const std::byte> contents, WGPUBufferUsage usage = WGPUBufferUsage_Storage) const {
    std::vector<std::byte> words(contents.begin(), contents.end());
    words.resize((words.size() + 3) / 4 * 4);
    Buffer buffer = create_buffer(words.size(), usage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst);
    wgpuQueueWriteBuffer(queue_.get(), buffer.get(), 0, words.data(), words.size());
    return buffer;
  }

  template <class Record>
  void submit(const Record& record) const {
    const runtime::Owned<WGPUCommandEncoder> encoder(wgpuDeviceCreateCommandEncoder(device(), nullptr));
    record(encoder.get());
    const runtime::Owned<WGPUCommandBuffer> commands(wgpuCommandEncoderFinish(encoder.get(), nullptr));
    CAPTURE(errors_);
    REQUIRE(errors_.empty());  // submitting would abort
    WGPUCommandBuffer handle = commands.get();
    wgpuQueueSubmit(queue_.get(), 1, &handle);
  }

  std::vector<std::byte> read(WGPUBuffer buffer) const {
    const std::uint64_t size = wgpuBufferGetSize(buffer);
    const Buffer staging = create_buffer(size, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
    submit([&](WGPUCommandEncoder encoder) {
      wgpuCommandEncoderCopyBufferToBuffer(encoder, buffer, 0, staging.get(), 0, size);
    });
    wgpuBufferMapAsync(staging.get(), WGPUMapMode_Read, 0, size,
                       {.mode = WGPUCallbackMode_AllowSpontaneous,
                        .callback = [](WGPUMapAsyncStatus, WGPUStringView, void*, void*) {}});
    runtime::native::wait(device());
    const auto* bytes = static_cast<const std::byte*>(wgpuBufferGetConstMappedRange(staging.get(), 0, size));
    return {bytes, bytes + size};
  }

 private:
  std::vector<std::string> errors_;
  runtime::Owned<WGPUDevice> device_;
  runtime::Owned<WGPUQueue> queue_;
};

}  // namespace wgops::testing
