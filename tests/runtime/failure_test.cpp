// Bad requests and failing devices give exceptions, never an abort.
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "runtime/abort_guard.hpp"
#include "runtime/context.hpp"
#include "runtime/hooks.hpp"
#include "runtime/support.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

using namespace wgops;
using namespace wgops::testing;

namespace {

/// While it lives, the process can map little more memory, which is all that a software adapter has.
class AddressSpaceCap {
 public:
  AddressSpaceCap() {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    REQUIRE(::getrlimit(RLIMIT_AS, &before_) == 0);
    const rlimit capped{pages * ::sysconf(_SC_PAGESIZE) + (rlim_t{512} << 20), before_.rlim_max};
    REQUIRE(::setrlimit(RLIMIT_AS, &capped) == 0);
  }
  AddressSpaceCap(const AddressSpaceCap&) = delete;
  AddressSpaceCap& operator=(const AddressSpaceCap&) = delete;
  ~AddressSpaceCap() { ::setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

}  // namespace

TEST_CASE("after an invalid request the device still works") {
  const Device device;
  const Tensor x = upload(device, counting(6), {2, 3});
  check_refused([&] { transpose(x, {0, 0}); }, {"Transpose", "perm"});
  check_refused<Unsupported>([&] { device.call("Frobnicate", {x}); }, {"Frobnicate"});
  check_refused([&] { device.call("Transpose", {x}, {}, {.outputs = {x}}); }, {"Transpose", "int32[2, 3]"});
  check_refused([&] { device.call("Where", {x}); }, {"Where", "1 inputs"});
  check_refused([&] { upload(device, counting(5), {2, 3}); }, {"20 bytes", "int32[2, 3]"});
  check_refused([&] { write(x, counting(7)); }, {"28 bytes", "24"});
  check_refused([&] { x.download<float>(); }, {"float32", "int32"});
  check_device_works(device);
}

TEST_CASE("a tensor of another device is refused") {
  const Device device;
  const Tensor own = device.empty({DType::float32, {1, 1, 1}});
  const Tensor foreign = Device().empty(own.spec());
  check_refused([&] { bias_add(own, device.empty({DType::float32, {1}}), foreign); },
                {"BiasAdd: skip", "another"});
  check_refused([&] { device.call("Transpose", {own}, {}, {.outputs = {foreign}}); },
                {"Transpose: y", "another"});
  check_refused([&] { device.call("Transpose", {own}, {}, {.scratch = foreign}); }, {"scratch", "another"});
}

TEST_CASE("a device is held to tighter limits, and refuses a larger tensor with both sizes") {
  const Limits tight{.max_buffer_bytes = 1 << 20, .max_binding_bytes = 1024};
  const Device device({.limits = tight, .optional_features = false});
  CHECK(device.info().limits == tight);
  CHECK(device.info().features.empty());
  const Tensor x = upload(device, counting(1000), {1000});
  CHECK(tile(x, {1}).download<std::int32_t>() == counting(1000));
  check_refused<Unsupported>([&] { device.empty({DType::uint8, {2'000'000}}); }, {"2000000", "1048576"});
  check_refused<Unsupported>([&] { tile(x, {500}); }, {"Tile: output", "2000000", "1048576"});
  check_refused([] { Device({.limits = Limits{.binding_alignment = 300}}); }, {"binding_alignment", "300"});
}

TEST_CASE("an adapter is chosen by number or by name") {
  const std::vector<AdapterInfo> all = adapters();
  REQUIRE_FALSE(all.empty());
  CHECK(std::ranges::is_sorted(all, {}, &AdapterInfo::software));
  CHECK(Device({.adapter = std::to_string(all.size() - 1)}).info().name == all.back().name);
  CHECK(Device({.adapter = all.back().name.substr(1)}).info().name == all.back().name);
  check_refused([] { Device({.adapter = "no such card"}); }, {"no such card", all.front().name});
  check_refused([] { Device({.adapter = "9"}); }, {"'9'"});
}

TEST_CASE("a process may open and close devices again and again") {
  for (int opened = 0; opened < 48; ++opened) CHECK_FALSE(Device().info().name.empty());
  check_device_works(Device());
}

TEST_CASE("after running out of memory the device still works") {
  const Device device;
  const auto largest = static_cast<std::int64_t>(
      std::min<std::uint64_t>(device.info().limits.max_buffer_bytes / 2, 1ULL << 37));
  // In one buffer, which a GPU's driver refuses. In segments it would go on into the host's memory, all of
  // it.
  runtime::set_segment_bytes(device, 1ULL << 38);
  const Tensor pending = tile(upload(device, counting(3), {3}), {1});
  {
    std::optional<AddressSpaceCap> cap;
    if (device.info().software) cap.emplace();
    std::vector<Tensor> held;
    const auto exhaust = [&] {
      while (held.size() < 4096) held.push_back(device.empty({DType::uint8, {largest}}));
    };
    check_refused<DeviceError>(exhaust, {"cannot allocate", "emory"});
  }
  CHECK(pending.download<std::int32_t>() == counting(3));
  check_device_works(device);
}

TEST_CASE("after a shader that does not compile the device still works") {
  const Device device;
  const runtime::Gpu& gpu = *runtime::Access::context(device)->gpu;
  check_refused<DeviceError>([&] { runtime::compile_pipeline(gpu, "fn main( {", {}); }, {"cannot compile"});
  check_refused<DeviceError>(
      [&] { runtime::compile_pipeline(gpu, "@compute @workgroup_size(1) fn other() {}", {}); },
      {"Unable to find entry point 'main'"});
  check_device_works(device);
}

TEST_CASE("every use of a lost device is a device error") {
  const Device host;
  for (const Device& device : {Device(), Device::wrap(host.handle())}) {
    const Tensor x = upload(device, counting(6), {2, 3});
    const Prepared call = device.prepare("Transpose", {x});
    call.run();
    wgpuDeviceDestroy(device.handle());
    check_refused<DeviceError>([&] { device.flush(); }, {"lost"});
    check_refused<DeviceError>([&] { device.wait(); }, {"lost"});
    check_refused<DeviceError>([&] { call.run(); }, {"lost"});
    check_refused<DeviceError>([&] { transpose(x); }, {"lost"});
    check_refused<DeviceError>([&] { x.download<std::int32_t>(); }, {"lost"});
    check_refused<DeviceError>([&] { write(x, counting(6)); }, {"lost"});
    check_refused<DeviceError>([&] { device.empty(x.spec()); }, {"lost"});
  }
}

TEST_CASE("a loss is found by whichever use comes first") {
  const std::vector<std::function<void(const Tensor&)>> uses{
      [](const Tensor& x) { x.download<std::int32_t>(); },
      [](const Tensor& x) { write(x, counting(6)); },
      [](const Tensor& x) { transpose(x); },
      [](const Tensor& x) { x.device().empty(x.spec()); },
      [](const Tensor& x) { x.device().wait(); },
  };
  for (const auto& use : uses) {
    const Device host;
    const Device device = Device::wrap(host.handle());
    const Tensor x = upload(device, counting(6), {2, 3});
    wgpuDeviceDestroy(device.handle());
    check_refused<DeviceError>([&] { use(x); }, {"lost"});
  }
}

TEST_CASE("a buffer destroyed under a pending call fails the device, whose results would be missing") {
  const Device device;
  const auto buffer = host_buffer(device, 16);
  const Tensor y = tile(device.view(buffer.get(), {DType::int32, {4}}), {2});
  wgpuBufferDestroy(buffer.get());
  check_refused<DeviceError>([&] { device.flush(); }, {"destroyed"});
  check_refused<DeviceError>([&] { y.download<std::int32_t>(); }, {"destroyed"});
}

TEST_CASE("a submit that wgpu-native answers with an abort is a device error") {
  // On a thread of its own, because wgpu-native frees nothing more on the one where that happened.
  std::jthread([] {
#ifdef __SANITIZE_ADDRESS__
    const __lsan::ScopedDisabler leaks_here;
#endif
    const Device device;
    const Tensor x = upload(device, counting(4), {4});
    const auto buffer = host_buffer(device, 16);
    // Recorded behind the batch's back, so that nothing finds the fault before the submit does.
    wgpuCommandEncoderClearBuffer(runtime::Access::context(device)->batch.encoder(), buffer.get(), 0, 16);
    wgpuBufferDestroy(buffer.get());
    check_refused<DeviceError>([&] { device.flush(); }, {"cannot submit"});
    check_refused<DeviceError>([&] { x.download<std::int32_t>(); }, {"cannot submit"});
    check_device_works(Device());
  }).join();
  check_device_works(Device());
}

TEST_CASE("a guarded call leaves the host's handler of aborts as it was") {
  static volatile std::sig_atomic_t handled = 0;
  const auto before = std::signal(SIGABRT, [](int) { handled = handled + 1; });
  CHECK_FALSE(runtime::survives([] { std::abort(); }));
  CHECK(handled == 0);
  CHECK(runtime::survives([] { std::jthread([] { std::raise(SIGABRT); }).join(); }));
  std::raise(SIGABRT);
  CHECK(handled == 2);
  std::signal(SIGABRT, before);
}

TEST_CASE("reading a view of a destroyed buffer is a device error") {
  const Device device;
  const auto buffer = host_buffer(device, 16);
  const Tensor x = device.view(buffer.get(), {DType::int32, {4}});
  wgpuBufferDestroy(buffer.get());
  check_refused<DeviceError>([&] { x.download<std::int32_t>(); }, {"destroyed"});
}
