#pragma once

#include <webgpu.h>

#include <wgops/error.hpp>
#include <wgops/plan.hpp>
#include <wgops/types.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace wgops {

namespace runtime {
struct Access;
struct BoundCall;
struct Context;
struct TensorState;
}  // namespace runtime

class Device;

struct AdapterInfo {
  std::string name;
  std::string backend;  ///< "Vulkan", "Metal", "D3D12"
  std::string driver;
  bool software = false;  ///< its times say nothing about a GPU
  std::vector<std::string> features;
  Limits limits;
};

/// The adapters of this machine, the default one first.
std::vector<AdapterInfo> adapters();

/// A shared handle to a tensor on a device, which it keeps alive.
class Tensor {
 public:
  const TensorSpec& spec() const;
  DType dtype() const { return spec().dtype; }
  const Shape& shape() const { return spec().shape; }
  Device device() const;

  /// Borrowed, and valid while the tensor lives. Call `Device::flush` before your own commands use it.
  /// Unsupported for a tensor of about 4 GiB or more that the device allocated, which lies in several.
  WGPUBuffer buffer() const;
  std::uint64_t offset() const;

  /// Replaces the contents, after every call made so far. `bytes` holds the dense tensor.
  void write(std::span<const std::byte> bytes) const;
  /// Waits for every call made so far, and fills `bytes` with the dense tensor.
  void read(std::span<std::byte> bytes) const;

  template <class T>
  std::vector<T> download() const {
    static_assert(!std::is_same_v<T, bool>, "vector<bool> holds no bytes: use read()");
    expect_dtype(dtype_of<T>());
    std::vector<T> values(spec().elements());
    read(std::as_writable_bytes(std::span(values)));
    return values;
  }

 private:
  friend struct runtime::Access;
  explicit Tensor(std::shared_ptr<runtime::TensorState> state);
  void expect_dtype(DType dtype) const;
  std::shared_ptr<runtime::TensorState> state_;
};

/// A call that is planned, compiled and bound to its tensors, so that running it only dispatches.
class Prepared {
 public:
  const std::vector<Tensor>& outputs() const;

  /// Adds the call to the device's own batch.
  void run() const;
  /// Records into your pass, replacing its pipeline and bind group 0. Calls in the device's own batch are
  /// submitted first.
  void record(WGPUComputePassEncoder pass) const;
  /// The same, in a compute pass of its own.
  void record(WGPUCommandEncoder encoder) const;

 private:
  friend struct runtime::Access;
  explicit Prepared(std::shared_ptr<runtime::BoundCall> call);
  std::shared_ptr<runtime::BoundCall> call_;
};

struct CallOptions {
  std::vector<Tensor> outputs = {};    ///< empty: the device allocates them
  std::optional<Tensor> scratch = {};  ///< empty: likewise. `Plan::scratch_bytes` gives the size
  KernelChoice kernel = {};
};

struct DeviceOptions {
  /// A position in `adapters()`, or part of a name. Empty: the first.
  std::string adapter = {};
  /// Holds the device to these where they are tighter than the adapter's. `Limits{}` is WebGPU's defaults.
  std::optional<Limits> limits = {};
  /// False asks for no optional feature. Only timing needs one.
  bool optional_features = true;
};

/// A shared handle to a GPU. Calls join one batch, which is submitted by `flush`, by a read, or when it is
/// long. Only `wait` and `Tensor::read` wait for the GPU, unless the host gets so far ahead that memory would
/// pile up. A Device, its tensors and its prepared calls may be used from several threads at once.
class Device {
 public:
  Device();
  /// Opening runs one small shader, to learn how the GPU rounds to float16.
  explicit Device(const DeviceOptions& options);
  /// Works on your device, and keeps a reference to it. Its callbacks are left alone. `adapter` only names
  /// the device, for `info` and `load_tuning`.
  static Device wrap(WGPUDevice device, WGPUAdapter adapter = nullptr);

  /// The adapter, with the limits in force.
  const AdapterInfo& info() const;
  /// Borrowed.
  WGPUDevice handle() const;

  /// A tensor of unspecified contents.
  Tensor empty(const TensorSpec& spec) const;
  Tensor upload(std::span<const std::byte> bytes, const TensorSpec& spec) const;
  template <class T, std::size_t N>
    requires std::is_arithmetic_v<T>
  Tensor upload(std::span<T, N> values, const Shape& shape) const {
    return upload(std::span<const std::byte>(std::as_bytes(values)), TensorSpec{dtype_of<T>(), shape});
  }
  /// Your buffer as a tensor, with no copy. docs/embedding.md has the rules. `byte_strides`, one for each
  /// axis, describe an input that is not dense, such as rows with a pitch.
  Tensor view(WGPUBuffer buffer, const TensorSpec& spec, std::uint64_t offset = 0,
              const Ints& byte_strides = {}) const;

  /// Runs an operator by name. Its shaders serve other extents too. The output of a Reshape and its like
  /// shares the memory of a dense input, unless `options` supplies one.
  std::vector<Tensor> call(std::string_view op, const std::vector<Tensor>& inputs,
                           const Attributes& attributes = {}, const CallOptions& options = {}) const;
  /// Does everything but run it. May compile a shader for these very extents.
  Prepared prepare(std::string_view op, const std::vector<Tensor>& inputs, const Attributes& attributes = {},
                   const CallOptions& options = {}) const;

  /// Submits the batch.
  void flush() const;
  /// Submits the batch and waits until the GPU has finished it.
  void wait() const;

  /// Applies a file of `wgops tune` to later calls. Returns notices, such as that the file is for another
  /// adapter and was ignored.
  std::vector<std::string> load_tuning(const std::filesystem::path& file) const;

 private:
  friend struct runtime::Access;
  explicit Device(std::shared_ptr<runtime::Context> context);
  std::shared_ptr<runtime::Context> context_;
};

}  // namespace wgops
