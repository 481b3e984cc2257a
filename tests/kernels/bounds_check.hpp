#pragma once

#include <wgops/device.hpp>

#include <string>

#include "kernels/plan.hpp"

namespace wgops::test {

/// Runs a dispatch on buffers of zeros, with every index into a binding or into workgroup memory checked.
/// Drivers hide such faults, but WGSL does not promise that. Returns the first one, or nothing.
std::string stray_access(const Device& device, const kernels::Dispatch& dispatch, const std::string& wgsl);

/// The same for a plan, on a device of its own. Of many dispatches, it takes those at either end.
std::string stray_access(const kernels::Plan& plan);

}  // namespace wgops::test
