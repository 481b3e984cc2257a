// The part of webgpu.h that the runtime calls, and what only wgpu-native has, as commands.
#include <map>
#include <utility>

#include "commands.hpp"
#include "runtime/abort_guard.hpp"
#include "runtime/adapter.hpp"
#include "runtime/native.hpp"
#include "runtime/transfer.hpp"

using wgops::web::emit;

namespace {

std::int64_t last_number = 0;
std::map<std::int64_t, WGPUBuffer> buffers;

void emit_release(std::int64_t number) { emit(fmt::format(R"(["release",{}])", number)); }

}  // namespace

struct WGPUQueueImpl {
  std::vector<WGPUQueueWorkDoneCallbackInfo> waiting;
};
struct WGPUDeviceImpl {
  WGPUQueueImpl queue;
};
struct WGPUBufferImpl {
  std::int64_t number;
  std::uint64_t size;
  WGPUBufferUsage usage;
  int references = 1;
};
struct WGPUShaderModuleImpl {
  std::string code;
};
struct WGPUBindGroupLayoutImpl {
  std::vector<std::string_view> types;
  std::int64_t pipeline = 0;  ///< the one that it was made for; the runtime's probes have none
};
struct WGPUPipelineLayoutImpl {
  WGPUBindGroupLayout group;
};
struct WGPUComputePipelineImpl {
  std::int64_t number = ++last_number;
};
struct WGPUBindGroupImpl {
  std::int64_t number = 0;
};
struct WGPUComputePassEncoderImpl {
  std::int64_t pipeline = 0;
  std::int64_t group = 0;
};
struct WGPUCommandEncoderImpl {};
struct WGPUCommandBufferImpl {};

extern "C" {

WGPUQueue wgpuDeviceGetQueue(WGPUDevice device) { return &device->queue; }
void wgpuQueueRelease(WGPUQueue) {}
void wgpuDeviceRelease(WGPUDevice device) {
  wgops::runtime::native::wait(device);
  delete device;
}

// JavaScript puts its own scopes around the commands.
void wgpuDevicePushErrorScope(WGPUDevice, WGPUErrorFilter) {}
WGPUFuture wgpuDevicePopErrorScope(WGPUDevice, WGPUPopErrorScopeCallbackInfo) { return {}; }

WGPUBuffer wgpuDeviceCreateBuffer(WGPUDevice, const WGPUBufferDescriptor* descriptor) {
  auto* buffer = new WGPUBufferImpl{++last_number, descriptor->size, descriptor->usage};
  emit(fmt::format(R"(["buffer",{},{},{}])", buffer->number, buffer->size, buffer->usage));
  return buffers[buffer->number] = buffer;
}
std::uint64_t wgpuBufferGetSize(WGPUBuffer buffer) { return buffer->size; }
WGPUBufferUsage wgpuBufferGetUsage(WGPUBuffer buffer) { return buffer->usage; }
void wgpuBufferAddRef(WGPUBuffer buffer) { ++buffer->references; }
void wgpuBufferRelease(WGPUBuffer buffer) {
  if (--buffer->references > 0) return;
  emit_release(buffer->number);
  buffers.erase(buffer->number);
  delete buffer;
}

WGPUShaderModule wgpuDeviceCreateShaderModule(WGPUDevice, const WGPUShaderModuleDescriptor* descriptor) {
  const auto* source = reinterpret_cast<const WGPUShaderSourceWGSL*>(descriptor->nextInChain);
  return new WGPUShaderModuleImpl{wgops::runtime::from_wgpu(source->code)};
}
void wgpuShaderModuleRelease(WGPUShaderModule shader) { delete shader; }

WGPUBindGroupLayout wgpuDeviceCreateBindGroupLayout(WGPUDevice,
                                                    const WGPUBindGroupLayoutDescriptor* descriptor) {
  auto* layout = new WGPUBindGroupLayoutImpl;
  for (const WGPUBindGroupLayoutEntry& entry : std::span(descriptor->entries, descriptor->entryCount)) {
    layout->types.emplace_back(entry.buffer.type == WGPUBufferBindingType_Uniform   ? "uniform"
                               : entry.buffer.type == WGPUBufferBindingType_Storage ? "storage"
                                                                                    : "read-only-storage");
  }
  return layout;
}
void wgpuBindGroupLayoutRelease(WGPUBindGroupLayout layout) { delete layout; }

WGPUPipelineLayout wgpuDeviceCreatePipelineLayout(WGPUDevice,
                                                  const WGPUPipelineLayoutDescriptor* descriptor) {
  return new WGPUPipelineLayoutImpl{descriptor->bindGroupLayouts[0]};
}
void wgpuPipelineLayoutRelease(WGPUPipelineLayout layout) { delete layout; }

WGPUComputePipeline wgpuDeviceCreateComputePipeline(WGPUDevice,
                                                    const WGPUComputePipelineDescriptor* descriptor) {
  auto* pipeline = new WGPUComputePipelineImpl;
  WGPUBindGroupLayout layout = descriptor->layout->group;
  layout->pipeline = pipeline->number;
  emit(fmt::format(R"(["pipeline",{},{},{}])", pipeline->number,
                   wgops::json_string(descriptor->compute.module->code),
                   wgops::json_list(layout->types, wgops::json_string)));
  return pipeline;
}
void wgpuComputePipelineRelease(WGPUComputePipeline pipeline) {
  emit_release(pipeline->number);
  delete pipeline;
}

WGPUBindGroup wgpuDeviceCreateBindGroup(WGPUDevice, const WGPUBindGroupDescriptor* descriptor) {
  if (descriptor->layout->pipeline == 0) return new WGPUBindGroupImpl;
  const auto range = [](const WGPUBindGroupEntry& entry) {
    return fmt::format("[{},{},{}]", entry.buffer->number, entry.offset, entry.size);
  };
  emit(fmt::format(R"(["group",{},{},{}])", ++last_number, descriptor->layout->pipeline,
                   wgops::json_list(std::span(descriptor->entries, descriptor->entryCount), range)));
  return new WGPUBindGroupImpl{last_number};
}
void wgpuBindGroupRelease(WGPUBindGroup group) {
  if (group->number != 0) emit_release(group->number);
  delete group;
}

WGPUCommandEncoder wgpuDeviceCreateCommandEncoder(WGPUDevice, const WGPUCommandEncoderDescriptor*) {
  return new WGPUCommandEncoderImpl;
}
WGPUComputePassEncoder wgpuCommandEncoderBeginComputePass(WGPUCommandEncoder,
                                                          const WGPUComputePassDescriptor*) {
  return new WGPUComputePassEncoderImpl;
}
WGPUCommandBuffer wgpuCommandEncoderFinish(WGPUCommandEncoder, const WGPUCommandBufferDescriptor*) {
  return new WGPUCommandBufferImpl;
}
void wgpuCommandEncoderRelease(WGPUCommandEncoder encoder) { delete encoder; }
void wgpuCommandBufferRelease(WGPUCommandBuffer commands) { delete commands; }

void wgpuComputePassEncoderSetPipeline(WGPUComputePassEncoder pass, WGPUComputePipeline pipeline) {
  pass->pipeline = pipeline->number;
}
void wgpuComputePassEncoderSetBindGroup(WGPUComputePassEncoder pass, std::uint32_t, WGPUBindGroup group,
                                        std::size_t, const std::uint32_t*) {
  pass->group = group->number;
}
void wgpuComputePassEncoderDispatchWorkgroups(WGPUComputePassEncoder pass, std::uint32_t x, std::uint32_t y,
                                              std::uint32_t) {
  wgops::web::emit_dispatch({static_cast<double>(pass->pipeline), static_cast<double>(pass->group),
                             static_cast<double>(x), static_cast<double>(y)});
}
void wgpuComputePassEncoderEnd(WGPUComputePassEncoder) {}
void wgpuComputePassEncoderRelease(WGPUComputePassEncoder pass) { delete pass; }

void wgpuQueueWriteBuffer(WGPUQueue, WGPUBuffer buffer, std::uint64_t offset, const void* data,
                          std::size_t size) {
  emit(fmt::format(R"(["write",{},{},{}])", buffer->number, offset,
                   wgops::web::attach({static_cast<const std::byte*>(data), size})));
}
void wgpuQueueSubmit(WGPUQueue, std::size_t count, const WGPUCommandBuffer*) {
  if (count > 0) emit(R"(["submit"])");
}
WGPUFuture wgpuQueueOnSubmittedWorkDone(WGPUQueue queue, WGPUQueueWorkDoneCallbackInfo done) {
  queue->waiting.push_back(done);
  return {};
}
}

namespace wgops::runtime {

bool survives(const std::function<void()>& calls) {
  calls();
  return true;
}

kernels::Features features_of(const AdapterInfo& /*adapter*/) { return {}; }

void read_ranges(Context& /*context*/, const Buffer& /*buffer*/, std::span<const ReadRange> /*ranges*/) {
  fail<Unsupported>("the host needs values from the GPU here, and a browser cannot wait for them");
}

void native::poll(WGPUDevice device, std::chrono::microseconds /*pause*/) { wait(device); }

/// No later command runs before the wait is over, so to the runtime the work is done already.
void native::wait(WGPUDevice device) {
  emit(R"(["wait"])");
  web::note_finished(device);
}

Task<> native::read(Tensor tensor, std::span<std::byte> bytes) {
  tensor.device().flush();
  co_await web::emit_and_wait(
      fmt::format(R"(["read",{},{},{}])", Access::state(tensor).buffer->handle->number, tensor.offset(),
                  bytes.size()),
      bytes);
  co_return {};
}

}  // namespace wgops::runtime

namespace wgops::web {

Device open_device(const Limits& limits) {
  return runtime::Access::device(std::make_shared<runtime::Context>(
      std::make_unique<runtime::Gpu>(runtime::Owned<WGPUDevice>(new WGPUDeviceImpl),
                                     AdapterInfo{.limits = limits}, std::make_shared<runtime::Health>())));
}

void note_finished(WGPUDevice device) {
  for (const WGPUQueueWorkDoneCallbackInfo& done : std::exchange(device->queue.waiting, {}))
    done.callback(WGPUQueueWorkDoneStatus_Success, done.userdata1, done.userdata2);
}

Tensor view(const Device& device, const Json& buffer, const TensorSpec& spec, std::uint64_t offset) {
  const std::int64_t number = buffer.at("number").integer();
  if (const auto known = buffers.find(number); known != buffers.end())
    return device.view(known->second, spec, offset);
  const runtime::Owned<WGPUBuffer> adopted(
      buffers[number] = new WGPUBufferImpl{number, static_cast<std::uint64_t>(buffer.at("size").integer()),
                                           static_cast<WGPUBufferUsage>(buffer.at("usage").integer())});
  emit(fmt::format(R"(["adopt",{}])", number));
  return device.view(adopted.get(), spec, offset);
}

std::int64_t number_of(WGPUBuffer buffer) { return buffer->number; }
std::int64_t number_of(WGPUBindGroup group) { return group->number; }
std::int64_t number_of(WGPUComputePipeline pipeline) { return pipeline->number; }

}  // namespace wgops::web
