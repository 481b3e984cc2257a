#include "runtime/programs.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <unordered_map>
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
  return Owned<WGPUBindGroupLayout>(wgpuDeviceCreateBindGroupLayout(gpu.device(), &descriptor));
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

/// Errors go to the device's scopes, which all threads share.
Pipeline create_pipeline(const Gpu& gpu, std::string_view wgsl, std::span<const kernels::Binding> bindings) {
  const WGPUShaderSourceWGSL source{.chain = {.sType = WGPUSType_ShaderSourceWGSL}, .code = to_wgpu(wgsl)};
  const WGPUShaderModuleDescriptor module_descriptor{.nextInChain = &source.chain};
  const Owned<WGPUShaderModule> module(wgpuDeviceCreateShaderModule(gpu.device(), &module_descriptor));
  Pipeline pipeline{.layout = create_layout(gpu, bindings)};
  WGPUBindGroupLayout group = pipeline.layout.get();
  const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1, .bindGroupLayouts = &group};
  const Owned<WGPUPipelineLayout> layout(wgpuDeviceCreatePipelineLayout(gpu.device(), &groups));
  const WGPUComputePipelineDescriptor descriptor{
      .layout = layout.get(), .compute = {.module = module.get(), .entryPoint = to_wgpu("main")}};
  pipeline.handle.reset(wgpuDeviceCreateComputePipeline(gpu.device(), &descriptor));
  return pipeline;
}

/// This thread compiles too, and is the one that reports.
std::vector<Pipeline> compile_all(const Gpu& gpu, const std::vector<const kernels::Dispatch*>& dispatches,
                                  const OnProgress& on_progress) {
  std::vector<Pipeline> pipelines(dispatches.size());
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> done = 0;
  const auto work = [&](bool reports) {
    for (std::size_t i = next++; i < dispatches.size(); i = next++) {
      if (reports) on_progress({"compiling shaders", done, dispatches.size()});
      pipelines[i] =
          create_pipeline(gpu, kernels::render_shader(*dispatches[i]->shader_key), dispatches[i]->bindings);
      ++done;
    }
  };
  std::exception_ptr failure;
  gpu.checked("compile a shader", [&] {
    try {
      std::vector<std::future<void>> helpers;
      while (helpers.size() + 1 <
             std::min<std::size_t>(dispatches.size(), std::thread::hardware_concurrency()))
        helpers.push_back(std::async(std::launch::async, work, false));
      work(on_progress != nullptr);
      for (std::future<void>& helper : helpers) helper.get();
    } catch (...) {
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
  if (on_progress) on_progress({"compiling shaders", done, dispatches.size()});
  return pipelines;
}

}  // namespace

Pipeline compile_pipeline(const Gpu& gpu, std::string_view wgsl, std::span<const kernels::Binding> bindings) {
  Pipeline pipeline;
  gpu.checked("compile a shader", [&] { pipeline = create_pipeline(gpu, wgsl, bindings); });
  return pipeline;
}

std::shared_ptr<const Program> Programs::insert(std::string key, kernels::Plan plan, std::uint64_t network,
                                                const OnProgress& on_progress) {
  Program program = build(std::move(plan), on_progress);
  program.network = network;
  const std::size_t bytes = program.bytes;
  return programs_.insert(std::move(key), std::move(program), bytes);
}

Program Programs::build(kernels::Plan plan, const OnProgress& on_progress) {
  Program program{.id = ++built_, .plan = std::move(plan)};
  const std::vector<std::shared_ptr<const Pipeline>> pipelines =
      pipelines_for(program.plan.dispatches, on_progress);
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
    program.steps.push_back({.pipeline = pipelines[program.steps.size()],
                             .parameters_offset = append(constants, dispatch.parameters, alignment),
                             .table_offset = append(constants, dispatch.table, alignment)});
    program.bytes += kBytesPerDispatch + dispatch.shader_key->size() / dispatch.shader_key.use_count();
  }
  upload();
  return program;
}

std::vector<std::shared_ptr<const Pipeline>> Programs::pipelines_for(
    std::span<const kernels::Dispatch> dispatches, const OnProgress& on_progress) {
  std::vector<std::shared_ptr<const Pipeline>> all;
  all.reserve(dispatches.size());
  std::unordered_map<std::string_view, std::shared_ptr<const Pipeline>> fresh;
  std::vector<const kernels::Dispatch*> missing;
  std::unordered_map<const std::string*, std::size_t> first_use;
  for (const kernels::Dispatch& dispatch : dispatches) {
    const auto [use, first] = first_use.try_emplace(dispatch.shader_key.get(), all.size());
    all.push_back(first ? pipelines_.find(*dispatch.shader_key) : all[use->second]);
    if (first && !all.back() && fresh.try_emplace(*dispatch.shader_key).second) missing.push_back(&dispatch);
  }
  if (missing.empty()) return all;
  std::vector<Pipeline> compiled = compile_all(gpu_, missing, on_progress);
  compiled_ += missing.size();
  for (std::size_t i = 0; i < missing.size(); ++i) {
    const std::string& key = *missing[i]->shader_key;
    std::shared_ptr<const Pipeline>& pipeline = fresh[key] = pipelines_.find(key);
    if (!pipeline) pipeline = pipelines_.insert(key, std::move(compiled[i]));
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!all[i]) all[i] = fresh.at(*dispatches[i].shader_key);
  }
  return all;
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
