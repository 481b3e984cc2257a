#include "runtime/bindings.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

namespace wgops::runtime {
namespace {

WGPUBindGroupEntry resolve(const kernels::Binding& binding, const kernels::Plan& plan,
                           const Program::Step& step, const Operands& operands) {
  const auto in = [&](const std::shared_ptr<Buffer>& buffer, std::uint64_t start) {
    const Stretch stretch = buffer->at(start + binding.offset);
    return WGPUBindGroupEntry{.buffer = stretch.handle, .offset = stretch.offset, .size = binding.size};
  };
  const auto& buffers = operands.buffers;
  const std::size_t temporaries = operands.input_count + plan.outputs.size();
  switch (binding.slot.kind) {
    case kernels::SlotKind::input:
      return in(buffers.at(binding.slot.index), 0);
    case kernels::SlotKind::output:
      return in(buffers.at(operands.input_count + binding.slot.index), 0);
    case kernels::SlotKind::temporary:
      return in(buffers.at(temporaries + binding.slot.index), 0);
    case kernels::SlotKind::constant:
      return in(buffers.at(temporaries + plan.temporaries.size() + binding.slot.index), 0);
    case kernels::SlotKind::scratch:
      return in(buffers.back(), operands.scratch_offset);
    case kernels::SlotKind::table:
      break;
  }
  return {
      .buffer = step.constants->get(), .offset = step.table_offset + binding.offset, .size = binding.size};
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
  Owned<WGPUBindGroup> group;
  gpu.checked("bind the operands",
              [&] { group.reset(wgpuDeviceCreateBindGroup(gpu.device(), &descriptor)); });
  return group;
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

  BoundProgram bound{.program = program};
  for (const auto& buffer : operands.buffers) bound.buffer_ids.push_back(buffer->id);
  for (std::size_t i = 0; i < program->steps.size(); ++i) {
    bound.groups.push_back(create_group(gpu_, *program, i, operands));
  }
  return cache_.insert(std::string(key), std::move(bound), program->bytes);
}

void Bindings::forget(const Buffer& buffer) {
  cache_.erase_if(
      [&](const BoundProgram& bound) { return std::ranges::count(bound.buffer_ids, buffer.id) > 0; });
}

}  // namespace wgops::runtime
