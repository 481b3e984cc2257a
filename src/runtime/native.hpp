#pragma once

#include <vector>

#include "runtime/handle.hpp"

/// What `webgpu.h` lacks or wgpu-native leaves unimplemented. A port to Dawn replaces native.cpp alone.
namespace wgops::runtime::native {

/// Those of Vulkan, Metal and D3D12. OpenGL's are slow and lack limits that the kernels need.
std::vector<Owned<WGPUAdapter>> enumerate_adapters();

/// Runs the callbacks of finished work.
void poll(WGPUDevice device);
/// The same, once everything submitted has finished.
void wait(WGPUDevice device);

WGPUFeatureName subgroups_feature();

double nanoseconds_per_tick(WGPUQueue queue);

}  // namespace wgops::runtime::native
