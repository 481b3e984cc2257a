#pragma once

#include <wgops/device.hpp>

#include <memory>

#include "kernels/plan.hpp"
#include "runtime/gpu.hpp"

namespace wgops::runtime {

std::unique_ptr<Gpu> open_gpu(const DeviceOptions& options);
/// `adapter` may be null.
std::unique_ptr<Gpu> wrap_gpu(WGPUDevice device, WGPUAdapter adapter);

/// Those of the adapter's features that add kernel variants.
kernels::Features features_of(const AdapterInfo& adapter);

}  // namespace wgops::runtime
