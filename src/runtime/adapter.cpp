#include "runtime/adapter.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <charconv>
#include <cstring>
#include <utility>

#include "core/fail.hpp"
#include "runtime/abort_guard.hpp"
#include "runtime/forever.hpp"
#include "runtime/native.hpp"

namespace wgops::runtime {
namespace {

struct Adapter {
  Owned<WGPUAdapter> handle;
  AdapterInfo info;
  int rank = 0;  ///< lower is better
};

std::string backend_name(WGPUBackendType backend) {
  if (backend == WGPUBackendType_Vulkan) return "Vulkan";
  if (backend == WGPUBackendType_Metal) return "Metal";
  return backend == WGPUBackendType_D3D12 ? "D3D12" : "other";
}

/// The optional features that matter to compute shaders.
std::array<std::pair<WGPUFeatureName, std::string_view>, 3> optional_features() {
  return {{{WGPUFeatureName_ShaderF16, "shader-f16"},
           {native::subgroups_feature(), "subgroups"},
           {WGPUFeatureName_TimestampQuery, "timestamp-query"}}};
}

template <class Handle>
std::vector<std::string> feature_names(Handle handle, WGPUBool (*has)(Handle, WGPUFeatureName)) {
  std::vector<std::string> names;
  for (const auto& [feature, name] : optional_features()) {
    if (has(handle, feature) != 0) names.emplace_back(name);
  }
  return names;
}

Limits planning_limits(const WGPULimits& limits) {
  return {
      .max_buffer_bytes = limits.maxBufferSize,
      .max_binding_bytes = limits.maxStorageBufferBindingSize,
      .binding_alignment = limits.minStorageBufferOffsetAlignment,
      .max_workgroup_bytes = limits.maxComputeWorkgroupStorageSize,
      .max_workgroup_size =
          std::min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
      .max_workgroups = limits.maxComputeWorkgroupsPerDimension,
      .max_storage_buffers = limits.maxStorageBuffersPerShaderStage,
  };
}

/// The tighter of each pair, and WebGPU's defaults for the rest, so that WebGPU itself enforces them.
WGPULimits held_limits(const Limits& offered, const Limits& asked) {
  if (!std::has_single_bit(asked.binding_alignment)) {
    fail("limits: binding_alignment is {}, but must be a power of two", asked.binding_alignment);
  }
  WGPULimits limits;
  std::memset(&limits, 0xFF, sizeof limits);  // every limit "undefined"
  limits.nextInChain = nullptr;
  limits.maxBufferSize = std::min(offered.max_buffer_bytes, asked.max_buffer_bytes);
  limits.maxStorageBufferBindingSize = std::min(offered.max_binding_bytes, asked.max_binding_bytes);
  limits.minStorageBufferOffsetAlignment = std::max(offered.binding_alignment, asked.binding_alignment);
  limits.maxComputeWorkgroupStorageSize = std::min(offered.max_workgroup_bytes, asked.max_workgroup_bytes);
  limits.maxComputeInvocationsPerWorkgroup = std::min(offered.max_workgroup_size, asked.max_workgroup_size);
  limits.maxComputeWorkgroupSizeX = limits.maxComputeInvocationsPerWorkgroup;
  limits.maxComputeWorkgroupsPerDimension = std::min(offered.max_workgroups, asked.max_workgroups);
  limits.maxStorageBuffersPerShaderStage = std::min(offered.max_storage_buffers, asked.max_storage_buffers);
  return limits;
}

Adapter describe(Owned<WGPUAdapter> handle) {
  WGPUAdapterInfo raw{.adapterType = WGPUAdapterType_Unknown};
  WGPULimits limits{};
  wgpuAdapterGetInfo(handle.get(), &raw);
  wgpuAdapterGetLimits(handle.get(), &limits);
  AdapterInfo info{
      .name = from_wgpu(raw.device),
      .backend = backend_name(raw.backendType),
      .driver = fmt::format("{} {}", from_wgpu(raw.vendor), from_wgpu(raw.description)),
      .software = raw.adapterType == WGPUAdapterType_CPU,
      .features = feature_names(handle.get(), wgpuAdapterHasFeature),
      .limits = planning_limits(limits),
  };
  const int rank = raw.adapterType == WGPUAdapterType_DiscreteGPU     ? 0
                   : raw.adapterType == WGPUAdapterType_IntegratedGPU ? 1
                   : info.software                                    ? 3
                                                                      : 2;
  wgpuAdapterInfoFreeMembers(raw);
  return {std::move(handle), std::move(info), rank};
}

std::vector<Adapter> ranked_adapters() {
  std::vector<Adapter> all;
  for (Owned<WGPUAdapter>& handle : native::enumerate_adapters()) all.push_back(describe(std::move(handle)));
  std::ranges::stable_sort(all, {}, &Adapter::rank);
  return all;
}

Adapter choose_adapter(std::string_view wanted) {
  std::vector<Adapter> all = ranked_adapters();
  if (all.empty()) {
    fail<DeviceError>(
        "no GPU adapter was found. Install your GPU's Vulkan driver, or the software one "
        "(Debian and Ubuntu: mesa-vulkan-drivers)");
  }
  std::size_t position = 0;
  const char* const last = std::to_address(wanted.end());
  const auto [end, error] = std::from_chars(std::to_address(wanted.begin()), last, position);
  const bool is_number = error == std::errc{} && end == last;
  if (wanted.empty() || (is_number && position < all.size())) return std::move(all[position]);

  // A larger number may be part of a name, as in "4090". A single digit would match by chance.
  const bool may_be_name = !is_number || wanted.size() > 1;
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  std::vector<std::string> names;
  for (Adapter& adapter : all) {
    if (may_be_name && std::ranges::search(adapter.info.name, wanted, {}, lower, lower)) {
      return std::move(adapter);
    }
    names.push_back(fmt::format("{} for {}", names.size(), adapter.info.name));
  }
  fail("no adapter matches '{}'. Give part of a name, or a number: {}", wanted, fmt::join(names, "; "));
}

Owned<WGPUDevice> request_device(const Adapter& adapter, const DeviceOptions& options, Health& health) {
  WGPULimits limits{};
  wgpuAdapterGetLimits(adapter.handle.get(), &limits);
  if (options.limits) limits = held_limits(adapter.info.limits, *options.limits);
  std::vector<WGPUFeatureName> features;
  for (const auto& [feature, name] : optional_features()) {
    if (options.optional_features && wgpuAdapterHasFeature(adapter.handle.get(), feature) != 0)
      features.push_back(feature);
  }

  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = features.size(),
      .requiredFeatures = features.data(),
      .requiredLimits = &limits,
      .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                 .callback =
                                     [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView, void* state,
                                        void*) {
                                       static_cast<Health*>(state)->set_failed("the device is lost");
                                     },
                                 .userdata1 = &health},
      .uncapturedErrorCallbackInfo = {
          .callback =
              [](const WGPUDevice*, WGPUErrorType, WGPUStringView message, void* state, void*) {
                static_cast<Health*>(state)->set_failed("the device has failed: " + from_wgpu(message));
              },
          .userdata1 = &health}};

  Owned<WGPUDevice> device;
  std::string error;
  // wgpu-native calls this before the request returns.
  const WGPURequestDeviceCallbackInfo receive{
      .mode = WGPUCallbackMode_AllowSpontaneous,
      .callback =
          [](WGPURequestDeviceStatus, WGPUDevice given, WGPUStringView message, void* result, void* reason) {
            static_cast<Owned<WGPUDevice>*>(result)->reset(given);
            *static_cast<std::string*>(reason) = from_wgpu(message);
          },
      .userdata1 = &device,
      .userdata2 = &error};
  if (!survives([&] { wgpuAdapterRequestDevice(adapter.handle.get(), &descriptor, receive); }))
    error = "the driver failed, or has no memory left";
  if (!device) fail<DeviceError>("cannot open {}: {}", adapter.info.name, error);
  return device;
}

std::unique_ptr<Gpu> make_gpu(Owned<WGPUDevice> device, AdapterInfo info, std::shared_ptr<Health> health) {
  WGPULimits limits{};
  wgpuDeviceGetLimits(device.get(), &limits);
  info.limits = planning_limits(limits);
  info.features = feature_names(device.get(), wgpuDeviceHasFeature);
  return std::make_unique<Gpu>(std::move(device), std::move(info), std::move(health));
}

}  // namespace

kernels::Features features_of(const AdapterInfo& adapter) {
  const auto has = [&](std::string_view name) { return std::ranges::count(adapter.features, name) > 0; };
  return {.shader_f16 = has("shader-f16"), .subgroups = has("subgroups")};
}

std::unique_ptr<Gpu> open_gpu(const DeviceOptions& options) {
  const Adapter adapter = choose_adapter(options.adapter);
  const auto health = std::make_shared<Health>();
  keep_forever(health);  // a few bytes: the callbacks can fire for as long as anyone holds the device
  return make_gpu(request_device(adapter, options, *health), adapter.info, health);
}

std::unique_ptr<Gpu> wrap_gpu(WGPUDevice device, WGPUAdapter adapter) {
  if (device == nullptr) fail("wrap: the device is null");
  AdapterInfo info{.name = "unknown adapter"};
  if (adapter != nullptr) {
    wgpuAdapterAddRef(adapter);
    info = describe(Owned<WGPUAdapter>(adapter)).info;
  }
  wgpuDeviceAddRef(device);
  return make_gpu(Owned<WGPUDevice>(device), std::move(info), std::make_shared<Health>());
}

}  // namespace wgops::runtime

std::vector<wgops::AdapterInfo> wgops::adapters() {
  std::vector<AdapterInfo> all;
  for (runtime::Adapter& adapter : runtime::ranked_adapters()) all.push_back(std::move(adapter.info));
  return all;
}
