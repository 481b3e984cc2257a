#pragma once

#include <wgops/device.hpp>

#include <memory>

#include "runtime/gpu.hpp"

namespace wgops::runtime {

std::unique_ptr<Gpu> open_gpu(const DeviceOptions& options);
/// `adapter` may be null.
std::unique_ptr<Gpu> wrap_gpu(WGPUDevice device, WGPUAdapter adapter);

}  // namespace wgops::runtime
