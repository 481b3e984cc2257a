#pragma once

#include <wgops/device.hpp>

#include <memory>
#include <string_view>
#include <vector>

#include "core/task.hpp"
#include "runtime/loaded_network.hpp"

namespace wgops::runtime {

/// `Device::call` uses general shaders, and `Device::prepare` may specialise them for the extents.
enum class Shaders { general, specialised };

/// An operator by name, or else a model, whose inputs are as `graph::resolve` takes them.
struct Callee {
  std::string_view op = "Model";
  std::shared_ptr<const LoadedNetwork> model = {};

  const graph::Network* network() const { return model ? &model->network : nullptr; }
  bool is_segmented() const { return model && model->segmented; }
};

std::vector<Tensor> call(const Device& device, const Callee& callee, const std::vector<Tensor>& inputs,
                         const Attributes& attributes, const CallOptions& options);
/// The same as a task, since some calls read values back on their way. The arguments must outlast it.
Task<std::vector<Tensor>> start_call(const Device& device, const Callee& callee,
                                     const std::vector<Tensor>& inputs, const Attributes& attributes,
                                     const CallOptions& options);
/// Whether a call does that.
bool reads_back(const Callee& callee, const Attributes& attributes, const CallOptions& options);
Prepared prepare(const Device& device, const Callee& callee, const std::vector<Tensor>& inputs,
                 const Attributes& attributes, const CallOptions& options, Shaders shaders);

/// Compiles the shaders of networks that have no inputs, side by side.
void compile_ahead(const Device& device, const std::vector<graph::Network>& networks,
                   const OnProgress& on_progress);

}  // namespace wgops::runtime
