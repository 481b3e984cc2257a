#include "runtime/native.hpp"

#include <wgpu.h>

namespace wgops::runtime::native {

std::vector<Owned<WGPUAdapter>> enumerate_adapters() {
  const WGPUInstanceExtras extras{.chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                                  .backends = WGPUInstanceBackend_Primary};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  const Owned<WGPUInstance> instance(wgpuCreateInstance(&descriptor));
  if (!instance) return {};
  std::vector<WGPUAdapter> adapters(wgpuInstanceEnumerateAdapters(instance.get(), nullptr, nullptr));
  if (!adapters.empty()) wgpuInstanceEnumerateAdapters(instance.get(), nullptr, adapters.data());
  return {adapters.begin(), adapters.end()};
}

void poll(WGPUDevice device) { wgpuDevicePoll(device, 0, nullptr); }

void wait(WGPUDevice device) { wgpuDevicePoll(device, 1, nullptr); }

double nanoseconds_per_tick(WGPUQueue queue) { return wgpuQueueGetTimestampPeriod(queue); }

}  // namespace wgops::runtime::native
