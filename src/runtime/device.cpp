#include <wgops/device.hpp>

#include <utility>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "runtime/adapter.hpp"
#include "runtime/context.hpp"
#include "runtime/rounding.hpp"
#include "runtime/tuning.hpp"

namespace wgops {

runtime::Context::~Context() {
  try {
    batch.submit();               // its results may lie in the caller's buffers
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): nobody is left to tell
  }
}

void runtime::Context::forget_network(std::uint64_t serial) {
  const std::scoped_lock lock(mutex);
  bindings.forget_network(serial);
  programs.forget_network(serial);
  constants.drop_expired();
}

Tensor runtime::allocate_tensor(const std::shared_ptr<Context>& context, const TensorSpec& spec,
                                Writer writer) {
  return Access::tensor({.context = context,
                         .buffer = context->buffers.allocate(spec.bytes(), writer),
                         .spec = spec,
                         .padded = true});
}

Device::Device() : Device(DeviceOptions{}) {}

Device::Device(const DeviceOptions& options)
    : context_(std::make_shared<runtime::Context>(runtime::open_gpu(options))) {
  // The trial has a context of its own, so that it leaves nothing in this one. Tight limits may have no room
  // for it.
  if (!options.limits) context_->features.packs_to_nearest = runtime::packs_to_nearest(wrap(handle()));
}

Device::Device(std::shared_ptr<runtime::Context> context) : context_(std::move(context)) {}

Device Device::wrap(WGPUDevice device, WGPUAdapter adapter) {
  return Device(std::make_shared<runtime::Context>(runtime::wrap_gpu(device, adapter)));
}

const AdapterInfo& Device::info() const { return context_->gpu->info(); }

WGPUDevice Device::handle() const { return context_->gpu->device(); }

Tensor Device::empty(const TensorSpec& spec) const {
  const std::scoped_lock lock(context_->mutex);
  return runtime::allocate_tensor(context_, spec);
}

Tensor Device::upload(std::span<const std::byte> bytes, const TensorSpec& spec) const {
  if (bytes.size() != spec.bytes()) {
    fail("upload: got {} bytes, but {} holds {}", bytes.size(), to_string(spec), spec.bytes());
  }
  const std::scoped_lock lock(context_->mutex);
  Tensor tensor = runtime::allocate_tensor(context_, spec, runtime::Writer::queue);
  tensor.write(bytes);
  return tensor;
}

void Device::flush() const {
  const std::scoped_lock lock(context_->mutex);
  context_->batch.submit();
}

void Device::wait() const {
  const std::scoped_lock lock(context_->mutex);
  context_->batch.wait();
}

std::vector<std::string> Device::load_tuning(const std::filesystem::path& file) const {
  std::vector<std::string> notices;
  const kernels::Tuning tuning = runtime::usable_tuning(file, info().name, notices);
  const std::scoped_lock lock(context_->mutex);
  for (const auto& [kind, choice] : tuning) context_->tuning[kind] = choice;
  context_->programs.forget_plans();
  return notices;
}

}  // namespace wgops
