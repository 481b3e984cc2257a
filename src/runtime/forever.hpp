#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace wgops::runtime {

/// Holds an object until the process ends, and never destroys it. It stays reachable, so that leak checkers
/// can still tell the leaks that nobody meant.
inline void keep_forever(std::shared_ptr<const void> object) {
  static std::mutex mutex;
  static auto* const kept = new std::vector<std::shared_ptr<const void>>;
  const std::scoped_lock lock(mutex);
  kept->push_back(std::move(object));
}

}  // namespace wgops::runtime
