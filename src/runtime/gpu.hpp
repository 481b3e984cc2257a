#pragma once

#include <wgops/device.hpp>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "runtime/handle.hpp"

namespace wgops::runtime {

/// Whether a device has failed for good. WebGPU's callbacks may set it from any thread.
class Health {
 public:
  /// The first reason stays.
  void set_failed(std::string reason);
  bool failed() const { return failed_.load(std::memory_order_acquire); }
  /// Throws DeviceError once the device has failed.
  void check() const;

 private:
  std::once_flag once_;
  std::atomic<bool> failed_ = false;
  std::string reason_;
};

/// A WebGPU device whose errors are exceptions.
class Gpu {
 public:
  Gpu(Owned<WGPUDevice> device, AdapterInfo info, std::shared_ptr<Health> health);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  WGPUDevice device() const { return device_.get(); }
  WGPUQueue queue() const { return queue_.get(); }
  const AdapterInfo& info() const { return info_; }
  const Limits& limits() const { return info_.limits; }
  Health& health() const { return *health_; }

  /// Throws DeviceError if the device is known to be lost. wgpu-native tells of a loss only by failing a
  /// call, so this makes a harmless one.
  void check_alive() const;

  /// Runs `calls`, which must not throw. An error that they raise becomes a DeviceError, "cannot `what`". So
  /// does an abort, after which the device has failed for good.
  void checked(std::string_view what, const std::function<void()>& calls) const;
  /// The same for a submit or a poll, which report errors by aborting alone. It looks for a loss first.
  void guarded(std::string_view what, const std::function<void()>& calls) const;

  Owned<WGPUBuffer> create_buffer(std::uint64_t bytes, WGPUBufferUsage usage) const;

 private:
  void push_scopes() const;
  /// The first error's message, or nothing.
  std::string pop_scopes() const;
  void run_or_fail(std::string_view what, const std::function<void()>& calls) const;

  std::shared_ptr<Health> health_;
  AdapterInfo info_;
  Owned<WGPUDevice> device_;
  Owned<WGPUQueue> queue_;
};

}  // namespace wgops::runtime
