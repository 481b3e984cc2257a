// A host that owns the device, one arena buffer and the encoder. Its own shader fills a matrix, and wgops
// transposes that in the same compute pass. Handles live to the end of the process, for brevity.
#include <wgpu.h>

#include <wgops/wgops.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <iostream>
#include <stdexcept>

namespace {

constexpr std::uint64_t kInputOffset = 0;
constexpr std::uint64_t kOutputOffset = 256;
constexpr std::array<std::uint32_t, 6> kExpected{0, 9, 1, 16, 4, 25};

constexpr const char* kSquares = R"(
  @group(0) @binding(0) var<storage, read_write> matrix: array<u32>;
  @compute @workgroup_size(6) fn main(@builtin(local_invocation_index) i: u32) { matrix[i] = i * i; }
)";

/// wgpu-native calls both callbacks before the request returns.
WGPUDevice open_device() {
  const auto keep = []<class Status, class Handle>(Status, Handle handle, WGPUStringView, void* out, void*) {
    *static_cast<Handle*>(out) = handle;
  };
  const WGPURequestAdapterOptions options{.featureLevel = WGPUFeatureLevel_Core,
                                          .backendType = WGPUBackendType_Vulkan};
  WGPUAdapter adapter = nullptr;
  wgpuInstanceRequestAdapter(wgpuCreateInstance(nullptr), &options,
                             {.mode = WGPUCallbackMode_AllowSpontaneous,
                              .callback = keep,
                              .userdata1 = static_cast<void*>(&adapter)});
  if (adapter == nullptr) throw std::runtime_error("no Vulkan adapter");
  WGPUDevice device = nullptr;
  wgpuAdapterRequestDevice(adapter, nullptr,
                           {.mode = WGPUCallbackMode_AllowSpontaneous,
                            .callback = keep,
                            .userdata1 = static_cast<void*>(&device)});
  return device;
}

WGPUBuffer create_buffer(WGPUDevice device, WGPUBufferUsage usage, std::uint64_t size) {
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = size};
  return wgpuDeviceCreateBuffer(device, &descriptor);
}

void record_squares(WGPUDevice device, WGPUComputePassEncoder pass, WGPUBuffer arena) {
  const WGPUShaderSourceWGSL source{.chain = {.sType = WGPUSType_ShaderSourceWGSL},
                                    .code = {kSquares, WGPU_STRLEN}};
  const WGPUShaderModuleDescriptor shader{.nextInChain = &source.chain};
  const WGPUComputePipelineDescriptor stage{
      .compute = {.module = wgpuDeviceCreateShaderModule(device, &shader),
                  .entryPoint = {"main", WGPU_STRLEN}}};
  WGPUComputePipeline pipeline = wgpuDeviceCreateComputePipeline(device, &stage);
  const WGPUBindGroupEntry matrix{.buffer = arena, .offset = kInputOffset, .size = sizeof kExpected};
  const WGPUBindGroupDescriptor group{
      .layout = wgpuComputePipelineGetBindGroupLayout(pipeline, 0), .entryCount = 1, .entries = &matrix};
  wgpuComputePassEncoderSetPipeline(pass, pipeline);
  wgpuComputePassEncoderSetBindGroup(pass, 0, wgpuDeviceCreateBindGroup(device, &group), 0, nullptr);
  wgpuComputePassEncoderDispatchWorkgroups(pass, 1, 1, 1);
}

const std::uint32_t* map_for_reading(WGPUDevice device, WGPUBuffer buffer) {
  wgpuBufferMapAsync(buffer, WGPUMapMode_Read, 0, sizeof kExpected,
                     {.mode = WGPUCallbackMode_AllowSpontaneous,
                      .callback = [](WGPUMapAsyncStatus, WGPUStringView, void*, void*) {}});
  wgpuDevicePoll(device, 1, nullptr);
  return static_cast<const std::uint32_t*>(wgpuBufferGetConstMappedRange(buffer, 0, sizeof kExpected));
}

}  // namespace

int main() try {
  WGPUDevice device = open_device();
  WGPUBuffer arena = create_buffer(device, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc, 512);
  WGPUBuffer readback =
      create_buffer(device, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst, sizeof kExpected);

  // Once: wrap, view and prepare.
  const wgops::Device gpu = wgops::Device::wrap(device);
  const wgops::Tensor x = gpu.view(arena, {wgops::DType::uint32, {2, 3}}, kInputOffset);
  const wgops::Tensor y = gpu.view(arena, {wgops::DType::uint32, {3, 2}}, kOutputOffset);
  const wgops::Prepared transpose = gpu.prepare("Transpose", {x}, {}, {.outputs = {y}});

  // Each frame: record among the host's own commands, and submit once.
  WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(device, nullptr);
  WGPUComputePassEncoder pass = wgpuCommandEncoderBeginComputePass(encoder, nullptr);
  record_squares(device, pass, arena);
  transpose.record(pass);
  wgpuComputePassEncoderEnd(pass);
  wgpuCommandEncoderCopyBufferToBuffer(encoder, arena, kOutputOffset, readback, 0, sizeof kExpected);
  WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, nullptr);
  wgpuQueueSubmit(wgpuDeviceGetQueue(device), 1, &commands);

  const bool right = std::equal(kExpected.begin(), kExpected.end(), map_for_reading(device, readback));
  std::cout << (right ? "the host's shader and wgops shared one pass\n" : "wrong result\n");
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
