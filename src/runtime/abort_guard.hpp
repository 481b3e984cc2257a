#pragma once

#include <functional>

namespace wgops::runtime {

/// Runs `calls` into wgpu-native, and returns false if it aborted the process. That is its only way to report
/// a failed submit or poll. `calls` must own nothing that needs destroying, for its frames are then dropped.
[[nodiscard]] bool survives(const std::function<void()>& calls);

}  // namespace wgops::runtime
