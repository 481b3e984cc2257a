#include "runtime/gpu.hpp"

#include <new>
#include <utility>

#include "core/fail.hpp"
#include "runtime/abort_guard.hpp"
#include "runtime/bounds.hpp"
#include "runtime/forever.hpp"

namespace wgops::runtime {
namespace {

/// wgpu-native files most errors, a lack of memory included, under a heading that would mislead.
std::string without_heading(std::string message) {
  constexpr std::string_view kHeading = "Caused by:\n";
  if (const std::size_t at = message.find(kHeading); at != std::string::npos) {
    message.erase(0, message.find_first_not_of(' ', at + kHeading.size()));
  }
  message.erase(message.find_last_not_of(" \n") + 1);
  return message;
}

/// lavapipe ignores a failure to map a buffer's memory, and crashes on its first use. So ask the system
/// first, leaving room for staging and for the larger blocks that small buffers are cut from.
bool host_has_room(std::uint64_t bytes) {
  if (bytes < kMiB) return true;
  void* volatile probe = ::operator new(bytes + 256 * kMiB, std::nothrow);
  const bool granted = probe != nullptr;
  ::operator delete(probe);
  return granted;
}

}  // namespace

void Health::set_failed(std::string reason) {
  std::call_once(once_, [&] {
    reason_ = std::move(reason);
    failed_.store(true, std::memory_order_release);
  });
}

void Health::check() const {
  if (failed()) throw DeviceError(reason_);
}

Gpu::Gpu(Owned<WGPUDevice> device, AdapterInfo info, std::shared_ptr<Health> health)
    : health_(std::move(health)),
      info_(std::move(info)),
      device_(std::move(device)),
      queue_(wgpuDeviceGetQueue(device_.get())) {}

Gpu::~Gpu() {
  // Releasing a device waits for it, and wgpu-native aborts if that wait fails. A leak is the lesser harm.
  const auto release = [&] {
    wgpuQueueRelease(queue_.release());
    wgpuDeviceRelease(device_.release());
  };
  if (!health_->failed() && survives(release)) return;
  keep_forever(std::move(queue_));
  keep_forever(std::move(device_));
}

void Gpu::check_alive() const {
  health_->check();
  push_scopes();
  const WGPUBindGroupLayoutDescriptor empty{};
  const Owned<WGPUBindGroupLayout> probe(wgpuDeviceCreateBindGroupLayout(device(), &empty));
  if (!pop_scopes().empty()) health_->set_failed("the device is lost");
  health_->check();
}

void Gpu::checked(std::string_view what, const std::function<void()>& calls) const {
  health_->check();
  push_scopes();
  run_or_fail(what, calls);
  if (const std::string error = pop_scopes(); !error.empty()) {
    check_alive();
    fail<DeviceError>("cannot {}: {}", what, error);
  }
  health_->check();
}

void Gpu::guarded(std::string_view what, const std::function<void()>& calls) const {
  check_alive();
  run_or_fail(what, calls);
}

Owned<WGPUBuffer> Gpu::create_buffer(std::uint64_t bytes, WGPUBufferUsage usage) const {
  if (info_.software && !host_has_room(bytes))
    fail<DeviceError>("cannot allocate {} bytes: out of memory", bytes);
  Owned<WGPUBuffer> buffer;
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = bytes};
  checked(fmt::format("allocate {} bytes", bytes),
          [&] { buffer.reset(wgpuDeviceCreateBuffer(device(), &descriptor)); });
  return buffer;
}

void Gpu::push_scopes() const {
  // No scope for internal errors: wgpu-native aborts on that filter, and reports them as validation errors.
  wgpuDevicePushErrorScope(device(), WGPUErrorFilter_Validation);
  wgpuDevicePushErrorScope(device(), WGPUErrorFilter_OutOfMemory);
}

std::string Gpu::pop_scopes() const {
  std::string first;
  // wgpu-native calls this before the pop returns.
  const WGPUPopErrorScopeCallbackInfo keep_first{
      .mode = WGPUCallbackMode_AllowSpontaneous,
      .callback =
          [](WGPUPopErrorScopeStatus, WGPUErrorType type, WGPUStringView message, void* result, void*) {
            auto& error = *static_cast<std::string*>(result);
            if (type == WGPUErrorType_NoError || !error.empty()) return;
            error = without_heading(from_wgpu(message));
            if (error.empty()) error = "the driver gave no reason";
          },
      .userdata1 = &first};
  wgpuDevicePopErrorScope(device(), keep_first);
  wgpuDevicePopErrorScope(device(), keep_first);
  return first;
}

void Gpu::run_or_fail(std::string_view what, const std::function<void()>& calls) const {
  if (survives(calls)) return;
  health_->set_failed(fmt::format("cannot {}: the device is lost, or has no memory left", what));
  health_->check();
}

}  // namespace wgops::runtime
