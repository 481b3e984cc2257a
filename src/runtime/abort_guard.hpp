#pragma once

#include <functional>

namespace wgops::runtime {

/// Runs `calls` into wgpu-native, and returns false if it aborted the process. That is how it reports a
/// failed submit or poll, and some other failures of the driver. Whatever `calls` then holds is leaked. Calls
/// do not nest.
[[nodiscard]] bool survives(const std::function<void()>& calls);

}  // namespace wgops::runtime
