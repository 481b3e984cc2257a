#pragma once

#include <wgops/device.hpp>

#include <chrono>
#include <vector>

#include "core/task.hpp"
#include "runtime/handle.hpp"

/// What `webgpu.h` lacks or wgpu-native leaves unimplemented. A port to Dawn replaces native.cpp alone, and
/// so does the web build.
namespace wgops::runtime::native {

/// Those of Vulkan, Metal and D3D12. OpenGL's are slow and lack limits that the kernels need.
std::vector<Owned<WGPUAdapter>> enumerate_adapters();

/// Pauses for so long, and runs the callbacks of finished work.
void poll(WGPUDevice device, std::chrono::microseconds pause);
/// The same, once everything submitted has finished.
void wait(WGPUDevice device);

/// As `Tensor::read`, for code that a browser runs too.
Task<> read(Tensor tensor, std::span<std::byte> bytes);

WGPUFeatureName subgroups_feature();

double nanoseconds_per_tick(WGPUQueue queue);

}  // namespace wgops::runtime::native
