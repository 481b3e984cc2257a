#include "runtime/bindings.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

namespace wgops::runtime {
namespace {

/// Its position in `Operands::buffers`. Nothing for a table or a weight.
std::optional<std::size_t> position_of(kernels::Slot slot, const kernels::Plan& plan,
                                       const Operands& operands) {
  const std::size_t temporaries = operands.input_count + plan.outputs.size();
  switch (slot.kind) {
    case kernels::SlotKind::input:
      return slot.index;
    case kernels::SlotKind::output:
      return operands.input_count + slot.index;
    case kernels::SlotKind::temporary:
      return temporaries + slot.index;
    case kernels::SlotKind::constant:
      return temporaries + plan.temporaries.size() + slot.index;
    case kernels::SlotKind::scratch:
      return operands.buffers.size() - 1;
    default:
      return {};
  }
}

WGPUBindGroupEntry resolve(const kernels::Binding& binding, const kernels::Plan& plan,
                           const Program::Step& step, const Operands& operands) {
  if (binding.slot.kind == kernels::SlotKind::table)
    return {
        .buffer = step.constants->get(), .offset = step.table_offset + binding.offset, .size = binding.size};
  const std::optional<std::size_t> position = position_of(binding.slot, plan, operands);
  const Buffer& buffer =
      position ? *operands.buffers.at(*position) : *operands.weights->at(binding.slot.index);
  const Stretch stretch = buffer.at(
      binding.offset + (binding.slot.kind == kernels::SlotKind::scratch ? operands.scratch_offset : 0));
  return {.buffer = stretch.handle, .offset = stretch.offset, .size = binding.size};
}

/// Whether a dispatch binds the very buffers that it did in `earlier`.
bool binds_alike(const kernels::Dispatch& dispatch, const Operands& operands, const BoundProgram& earlier) {
  return earlier.scratch_offset == operands.scratch_offset &&
         std::ranges::all_of(dispatch.bindings, [&](const kernels::Binding& binding) {
           const std::optional<std::size_t> position =
               position_of(binding.slot, earlier.program->plan, operands);
           return !position || operands.buffers[*position]->id == earlier.buffer_ids[*position];
         });
}

Owned<WGPUBindGroup> create_group(const Gpu& gpu, const Program& program, std::size_t index,
                                  const Operands& operands) {
  const kernels::Dispatch& dispatch = program.plan.dispatches[index];
  const Program::Step& step = program.steps[index];
  std::vector<WGPUBindGroupEntry> entries{{.buffer = step.constants->get(),
                                           .offset = step.parameters_offset,
                                           .size = dispatch.parameters.size() * sizeof(std::uint32_t)}};
  for (const kernels::Binding& binding : dispatch.bindings) {
    entries.push_back(resolve(binding, program.plan, step, operands));
    entries.back().binding = static_cast<std::uint32_t>(entries.size() - 1);
    // wgpu-native aborts on this rather than reporting it.
    if (binding.size == 0) throw DeviceError("cannot bind the operands: the plan holds an empty binding");
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = step.pipeline->layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  return Owned<WGPUBindGroup>(wgpuDeviceCreateBindGroup(gpu.device(), &descriptor));
}

}  // namespace

void BoundProgram::record_dispatch(WGPUComputePassEncoder pass, std::size_t index) const {
  const kernels::Dispatch& dispatch = program->plan.dispatches[index];
  wgpuComputePassEncoderSetPipeline(pass, program->steps[index].pipeline->handle.get());
  wgpuComputePassEncoderSetBindGroup(pass, 0, groups[index].get(), 0, nullptr);
  wgpuComputePassEncoderDispatchWorkgroups(pass, dispatch.grid_x, dispatch.grid_y, 1);
}

void BoundProgram::record(WGPUComputePassEncoder pass) const {
  for (std::size_t i = 0; i < groups.size(); ++i) record_dispatch(pass, i);
}

std::shared_ptr<const BoundProgram> Bindings::bind(const std::shared_ptr<const Program>& program,
                                                   const Operands& operands) {
  key_ = {program->id, operands.scratch_offset};
  for (const auto& buffer : operands.buffers) key_.push_back(buffer->id);
  const std::string_view key(reinterpret_cast<const char*>(key_.data()), key_.size() * sizeof(std::uint64_t));
  if (auto cached = cache_.find(key)) return cached;

  // A model that gets other inputs or outputs binds only the few dispatches that touch them.
  const std::shared_ptr<const BoundProgram> earlier = program->last_bound.lock();
  BoundProgram bound{.program = program, .scratch_offset = operands.scratch_offset};
  for (const auto& buffer : operands.buffers) bound.buffer_ids.push_back(buffer->id);
  gpu_.checked("bind the operands", [&] {
    for (std::size_t i = 0; i < program->steps.size(); ++i) {
      const bool alike = earlier && binds_alike(program->plan.dispatches[i], operands, *earlier);
      bound.groups.push_back(alike ? earlier->groups[i] : create_group(gpu_, *program, i, operands));
      created_ += alike ? 0 : 1;
    }
  });
  std::shared_ptr<const BoundProgram> result =
      cache_.insert(std::string(key), std::move(bound), program->bytes);
  program->last_bound = result;
  return result;
}

void Bindings::forget(const Buffer& buffer) {
  cache_.erase_if(
      [&](const BoundProgram& bound) { return std::ranges::count(bound.buffer_ids, buffer.id) > 0; });
}

}  // namespace wgops::runtime
