#include "runtime/native.hpp"

#include <wgpu.h>

#include <chrono>
#include <thread>

namespace wgops::runtime::native {
namespace {

WGPUInstance create_instance() {
  const WGPUInstanceExtras extras{.chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                                  .backends = WGPUInstanceBackend_Primary};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  return wgpuCreateInstance(&descriptor);
}

}  // namespace

std::vector<Owned<WGPUAdapter>> enumerate_adapters() {
  // One for the process, never released: each instance loads the drivers anew, and NVIDIA's no longer loads
  // after a few dozen times.
  static WGPUInstance instance = create_instance();
  if (instance == nullptr) return {};
  std::vector<WGPUAdapter> adapters(wgpuInstanceEnumerateAdapters(instance, nullptr, nullptr));
  if (!adapters.empty()) wgpuInstanceEnumerateAdapters(instance, nullptr, adapters.data());
  return {adapters.begin(), adapters.end()};
}

void poll(WGPUDevice device, std::chrono::microseconds pause) {
  std::this_thread::sleep_for(pause);
  wgpuDevicePoll(device, 0, nullptr);
}

void wait(WGPUDevice device) { wgpuDevicePoll(device, 1, nullptr); }

Task<> read(Tensor tensor, std::span<std::byte> bytes) {
  tensor.read(bytes);
  co_return {};
}

WGPUFeatureName subgroups_feature() { return static_cast<WGPUFeatureName>(WGPUNativeFeature_Subgroup); }

double nanoseconds_per_tick(WGPUQueue queue) { return wgpuQueueGetTimestampPeriod(queue); }

}  // namespace wgops::runtime::native
