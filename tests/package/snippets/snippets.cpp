// Runs the C++ snippets of the docs, each page's in order.
#undef NDEBUG
#include <wgops/wgops.hpp>

#include <cassert>

namespace {

void cpp_api() {
#include "cpp-api.inc"
}

void embedding() {
  const wgops::Device host;
  const std::vector<std::uint8_t> grey(60 * 512, 128);
  const wgops::Tensor frame_memory = host.upload(std::span(grey), {60 * 512});
  const wgops::Tensor arena_memory = host.empty({wgops::DType::uint8, {1 << 17}});
  host.flush();
  WGPUDevice device = host.handle();
  WGPUBuffer frame = frame_memory.buffer();
  WGPUBuffer arena = arena_memory.buffer();
  WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(device, nullptr);

#include "embedding.inc"

  WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, nullptr);
  wgpuQueueSubmit(wgpuDeviceGetQueue(device), 1, &commands);
  assert(planar.download<std::uint8_t>() == std::vector<std::uint8_t>(4 * 30 * 50, 128));
  assert(bytes > 0);
  assert(json.find("@compute") != std::string::npos);
}

}  // namespace

int main() {
  cpp_api();
  embedding();
}
