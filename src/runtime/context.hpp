#pragma once

#include <wgops/device.hpp>

#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "kernels/plan.hpp"
#include "runtime/adapter.hpp"
#include "runtime/batch.hpp"
#include "runtime/bindings.hpp"
#include "runtime/buffers.hpp"
#include "runtime/constants.hpp"
#include "runtime/gpu.hpp"
#include "runtime/programs.hpp"

namespace wgops {
class Generator;
struct Sampling;
}  // namespace wgops

namespace wgops::runtime {

struct Callee;

/// The state behind a Device. Every entry point holds `mutex` while it uses the rest.
struct Context {
  explicit Context(std::unique_ptr<Gpu> opened) : gpu(std::move(opened)) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// Drops the plans of a `graph::Network`, and the constants that only they held. Takes the mutex.
  void forget_network(std::uint64_t serial);

  /// Recursive, because a tensor may die, and so return its buffer, inside a call.
  std::recursive_mutex mutex;
  std::unique_ptr<Gpu> gpu;
  kernels::Features features = features_of(gpu->info());
  Batch batch{*gpu};
  Programs programs{*gpu, batch};
  Bindings bindings{*gpu};
  Buffers buffers{*gpu, batch, mutex, [this](const Buffer& buffer) { bindings.forget(buffer); }};
  Constants constants;
  Owned<WGPUBuffer> readback;
  kernels::Tuning tuning;
  std::string key;  ///< of the call at hand; kept for its capacity
};

struct TensorState {
  std::shared_ptr<Context> context;  ///< first, so that it outlives the buffer
  std::shared_ptr<Buffer> buffer;
  TensorSpec spec;
  std::uint64_t offset = 0;
  Ints strides = {};    ///< in elements; empty means dense
  bool padded = false;  ///< the bytes after the last element belong to nobody
  /// If set, reading the tensor calls it first. It throws if the result is known to be bad.
  std::function<void()> check = {};
};

struct BoundCall {
  std::shared_ptr<Context> context;  ///< first, so that it outlives the buffers
  Operands operands;
  std::vector<Tensor> outputs;
  std::shared_ptr<const BoundProgram> bound;
  std::function<void()> rerun = {};  ///< in place of `bound`, for a segmented model
};

/// The way between the public handles and their state.
struct Access {
  static const std::shared_ptr<Context>& context(const Device& device) { return device.context_; }
  static const TensorState& state(const Tensor& tensor) { return *tensor.state_; }
  static const BoundCall& call(const Prepared& prepared) { return *prepared.call_; }

  /// What `Model::run` calls, and with which tensors. The host's defaults are added to `host_values`.
  static const Callee& callee(const Model& model);
  static std::vector<Tensor> sort_inputs(const Model& model, const NamedTensors& inputs,
                                         Attributes& host_values);
  /// `Generator::next` and `logits`, up to where they would read back.
  static Tensor pick(Generator& generator, const Sampling& sampling);
  static Tensor logits(Generator& generator);

  static Device device(std::shared_ptr<Context> context) { return Device(std::move(context)); }
  static Tensor tensor(TensorState state) { return Tensor(std::make_shared<TensorState>(std::move(state))); }
  static Prepared prepared(BoundCall call) { return Prepared(std::make_shared<BoundCall>(std::move(call))); }
};

/// A tensor in a buffer of its own. The caller holds the mutex.
Tensor allocate_tensor(const std::shared_ptr<Context>& context, const TensorSpec& spec,
                       Writer writer = Writer::commands);

}  // namespace wgops::runtime
