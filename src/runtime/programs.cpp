#include "runtime/programs.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::runtime {
namespace {

/// No device asks more of a uniform binding's offset.
constexpr std::uint64_t kUniformAlignment = 256;
/// A guess at what WebGPU and the driver keep for one bind group.
constexpr std::size_t kBytesPerDispatch = 1024;

Owned<WGPUBindGroupLayout> create_layout(const Gpu& gpu, std::span<const kernels::Binding> bindings) {
  std::vector<WGPUBindGroupLayoutEntry> entries;
  const auto add = [&](WGPUBufferBindingType type) {
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()),
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = type}});
  };
  add(WGPUBufferBindingType_Uniform);
  for (const kernels::Binding& binding : bindings) {
    add(binding.writable ? WGPUBufferBindingType_Storage : WGPUBufferBindingType_ReadOnlyStorage);
  }
  const WGPUBindGroupLayoutDescriptor descriptor{.entryCount = entries.size(), .entries = entries.data()};
  Owned<WGPUBindGroupLayout> layout;
  gpu.checked("lay out a shader's bindings",
              [&] { layout.reset(wgpuDeviceCreateBindGroupLayout(gpu.device(), &descriptor)); });
  return layout;
}

std::uint64_t padded_bytes(const std::vector<std::uint32_t>& words, std::uint64_t alignment) {
  return round_up<std::uint64_t>(words.size() * sizeof(std::uint32_t), alignment);
}

/// Returns where the words begin.
std::uint64_t append(std::string& bytes, const std::vector<std::uint32_t>& words, std::uint64_t alignment) {
  const std::uint64_t offset = bytes.size();
  bytes.append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(std::uint32_t));
  bytes.resize(offset + padded_bytes(words, alignment));
  return offset;
}

}  // namespace

Pipeline compile_pipeline(const Gpu& gpu, std::string_view wgsl, std::span<const kernels::Binding> bindings) {
  const WGPUShaderSourceWGSL source{.chain = {.sType = WGPUSType_ShaderSourceWGSL}, .code = to_wgpu(wgsl)};
  const WGPUShaderModuleDescriptor module_descriptor{.nextInChain = &source.chain};
  Owned<WGPUShaderModule> module;
  gpu.checked("compile a shader",
              [&] { module.reset(wgpuDeviceCreateShaderModule(gpu.device(), &module_descriptor)); });

  Pipeline pipeline{.layout = create_layout(gpu, bindings)};
  gpu.checked("create a pipeline", [&] {
    WGPUBindGroupLayout group = pipeline.layout.get();
    const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1, .bindGroupLayouts = &group};
    const Owned<WGPUPipelineLayout> layout(wgpuDeviceCreatePipelineLayout(gpu.device(), &groups));
    const WGPUComputePipelineDescriptor descriptor{
        .layout = layout.get(), .compute = {.module = module.get(), .entryPoint = to_wgpu("main")}};
    pipeline.handle.reset(wgpuDeviceCreateComputePipeline(gpu.device(), &descriptor));
  });
  return pipeline;
}

std::shared_ptr<const Program> Programs::insert(std::string key, kernels::Plan plan, std::uint64_t network) {
  Program program = build(std::move(plan));
  program.network = network;
  const std::size_t bytes = program.bytes;
  return programs_.insert(std::move(key), std::move(program), bytes);
}

Program Programs::build(kernels::Plan plan) {
  Program program{.id = ++built_, .plan = std::move(plan)};
  const std::uint64_t alignment = std::max<std::uint64_t>(kUniformAlignment, gpu_.limits().binding_alignment);
  const std::uint64_t most = std::min(kTransferChunkBytes, gpu_.limits().max_buffer_bytes);

  std::string constants;
  std::size_t uploaded_steps = 0;
  const auto upload = [&] {
    if (constants.empty()) return;
    program.bytes += 2 * constants.size();  // in the plan and on the device
    const auto buffer = upload_constants(std::exchange(constants, {}));
    while (uploaded_steps < program.steps.size()) program.steps[uploaded_steps++].constants = buffer;
  };
  for (const kernels::Dispatch& dispatch : program.plan.dispatches) {
    const std::uint64_t needed =
        padded_bytes(dispatch.parameters, alignment) + padded_bytes(dispatch.table, alignment);
    if (constants.size() + needed > most) upload();
    program.steps.push_back({.pipeline = pipeline_for(dispatch),
                             .parameters_offset = append(constants, dispatch.parameters, alignment),
                             .table_offset = append(constants, dispatch.table, alignment)});
    program.bytes += kBytesPerDispatch;
  }
  upload();
  return program;
}

std::shared_ptr<const Pipeline> Programs::pipeline_for(const kernels::Dispatch& dispatch) {
  if (auto cached = pipelines_.find(dispatch.shader_key)) return cached;
  Pipeline pipeline = compile_pipeline(gpu_, kernels::render_shader(dispatch.shader_key), dispatch.bindings);
  ++compiled_;
  return pipelines_.insert(dispatch.shader_key, std::move(pipeline));
}

std::shared_ptr<const Owned<WGPUBuffer>> Programs::upload_constants(std::string bytes) {
  if (auto cached = constants_.find(bytes)) return cached;
  const std::size_t size = bytes.size();
  Owned<WGPUBuffer> buffer =
      gpu_.create_buffer(size, WGPUBufferUsage_Uniform | WGPUBufferUsage_Storage | WGPUBufferUsage_CopyDst);
  // The buffer is new, so the write overtakes nothing that uses it.
  batch_.write(buffer.get(), 0, std::as_bytes(std::span(bytes)));
  return constants_.insert(std::move(bytes), std::move(buffer), size);
}

}  // namespace wgops::runtime
