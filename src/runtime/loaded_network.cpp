#include "runtime/loaded_network.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "passes/passes.hpp"
#include "runtime/call.hpp"
#include "runtime/context.hpp"
#include "runtime/segmented.hpp"
#include "runtime/transfer.hpp"

namespace wgops::runtime {
namespace {

/// Not from the pool: it would be larger, and commands that read a weight do not note their use of it.
Tensor allocate_weight(const std::shared_ptr<Context>& context, const TensorSpec& spec) {
  const std::uint64_t bytes = std::max<std::uint64_t>(round_up(spec.bytes(), 16), 16);
  return Access::tensor(
      {.context = context, .buffer = context->buffers.allocate_exact(bytes), .spec = spec, .padded = true});
}

}  // namespace

LoadedNetwork::LoadedNetwork(Device on, graph::Network rewritten, OnProgress callback)
    : device(std::move(on)), network(std::move(rewritten)), on_progress(std::move(callback)) {
  network.renew_serial();
}

LoadedNetwork::~LoadedNetwork() {
  network.constants.clear();
  Access::context(device)->forget_network(network.serial);
}

const std::shared_ptr<Buffer>& LoadedNetwork::temporary(std::size_t index, std::uint64_t bytes) const {
  workspace_.resize(std::max(workspace_.size(), index + 1));
  std::shared_ptr<Buffer>& buffer = workspace_[index];
  if (buffer && !Access::context(device)->buffers.trusts(*buffer)) buffer.reset();
  if (buffer && buffer->size >= bytes) return buffer;
  // A buffer that grows makes every plan bind anew, so one that has grown once gets room to spare.
  const std::uint64_t roomy = buffer ? std::min(2 * buffer->size, buffer->size + kMaxSpareBytes) : 0;
  const std::uint64_t size = roomy > bytes && roomy <= device.info().limits.max_buffer_bytes ? roomy : bytes;
  buffer.reset();
  return buffer =
             Access::context(device)->buffers.allocate_exact(round_up(std::max<std::uint64_t>(size, 16), 16));
}

std::shared_ptr<const LoadedNetwork> load_network(const Device& device, graph::Network network,
                                                  OnProgress on_progress, std::uint64_t max_loop_trips) {
  if (network.is_segmented()) {
    auto segmented = std::make_shared<const Segmented>(device, network, on_progress, max_loop_trips);
    network.nodes.clear();
    network.constants.clear();
    const auto whole = std::make_shared<LoadedNetwork>(device, std::move(network), nullptr);
    whole->segmented = std::move(segmented);
    return whole;
  }
  passes::Packed packed = passes::pack(std::move(network));
  const auto loaded =
      std::make_shared<LoadedNetwork>(device, std::move(packed.network), std::move(on_progress));
  const std::shared_ptr<Context>& context = Access::context(device);
  const auto& specs = loaded->network.weights;
  Progress progress{"loading weights"};
  for (const auto& [id, spec] : specs) progress.total += spec.bytes();

  auto weights = std::make_shared<std::vector<std::shared_ptr<Buffer>>>();
  const auto next_weight = [&] {
    const std::scoped_lock lock(context->mutex);
    const auto& [id, spec] = specs[weights->size()];
    Tensor tensor = with_context(fmt::format("constant '{}'", loaded->network.names[id]),
                                 [&] { return allocate_weight(context, spec); });
    weights->push_back(Access::state(tensor).buffer);
    progress.done += spec.bytes();
    return tensor;
  };
  const auto report = [&] {
    if (loaded->on_progress) loaded->on_progress(progress);
  };

  // The recipes' shaders compile side by side before any of them runs.
  compile_ahead(device, packed.recipes, loaded->on_progress);
  std::uint64_t source_bytes = 0;  // of recipes that have been called, and may not have run
  const auto free_sources = [&] {
    if (std::exchange(source_bytes, 0) == 0) return;
    device.wait();
    const std::scoped_lock lock(context->mutex);
    context->buffers.empty_pool();
  };
  for (graph::Network& recipe : packed.recipes) {
    std::uint64_t bytes = 0;
    for (const auto& [id, tensor] : recipe.constants) bytes += tensor->spec.bytes();
    // Sources may fill the room that later weights will take, which needs few waits.
    if (progress.done + source_bytes + 2 * bytes > progress.total) free_sources();
    source_bytes += bytes;
    CallOptions options;
    while (options.outputs.size() < recipe.outputs.size()) options.outputs.push_back(next_weight());
    call(device, {.model = std::make_shared<const LoadedNetwork>(device, std::move(recipe), nullptr)}, {}, {},
         options);
    report();
  }
  free_sources();
  for (std::shared_ptr<const HostTensor>& tensor : packed.copied) {
    {
      const std::scoped_lock lock(context->mutex);
      write_tensor(*context, *Access::state(next_weight()).buffer, *std::exchange(tensor, nullptr));
    }
    report();
  }
  loaded->weights = std::move(weights);
  // The queue's staging memory is a copy of the weights on the host, until it has been submitted and has run.
  if (progress.total > 0) device.wait();
  return loaded;
}

}  // namespace wgops::runtime
