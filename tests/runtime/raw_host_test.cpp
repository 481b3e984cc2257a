// An engine that knows only WebGPU: it lends wgops its device, or runs an exported Plan by itself.
#include "runtime/raw_host.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "runtime/support.hpp"

using namespace wgops;
using namespace wgops::testing;
using nlohmann::json;
using runtime::Owned;

namespace {

using Contents = std::vector<std::byte>;

/// Bytes below 64, which are finite in every float dtype.
Contents pattern(std::size_t size) {
  Contents bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>((i * 7 + i / 61) % 61);
  return bytes;
}

Owned<WGPUComputePipeline> compile(WGPUDevice device, const std::string& wgsl, WGPUBindGroupLayout group) {
  const WGPUShaderSourceWGSL source{.chain = {.sType = WGPUSType_ShaderSourceWGSL},
                                    .code = runtime::to_wgpu(wgsl)};
  const WGPUShaderModuleDescriptor shader{.nextInChain = &source.chain};
  const Owned<WGPUShaderModule> module(wgpuDeviceCreateShaderModule(device, &shader));
  const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1, .bindGroupLayouts = &group};
  const Owned<WGPUPipelineLayout> layout(wgpuDeviceCreatePipelineLayout(device, &groups));
  const WGPUComputePipelineDescriptor descriptor{
      .layout = layout.get(), .compute = {.module = module.get(), .entryPoint = runtime::to_wgpu("main")}};
  return Owned<WGPUComputePipeline>(wgpuDeviceCreateComputePipeline(device, &descriptor));
}

using Slots = std::map<std::string, std::vector<RawHost::Buffer>>;

void run_dispatch(const RawHost& host, const json& dispatch, const std::string& wgsl, Slots& slots) {
  const auto upload_words = [&](const char* field, WGPUBufferUsage usage) {
    const std::vector<std::uint32_t> words = dispatch.at(field);
    return host.upload(std::as_bytes(std::span(words)), usage);
  };
  const RawHost::Buffer parameters = upload_words("parameters", WGPUBufferUsage_Uniform);
  slots["table"].clear();
  if (!dispatch.at("table").empty()) slots["table"].push_back(upload_words("table", WGPUBufferUsage_Storage));

  std::vector<WGPUBindGroupLayoutEntry> kinds{
      {.visibility = WGPUShaderStage_Compute, .buffer = {.type = WGPUBufferBindingType_Uniform}}};
  std::vector<WGPUBindGroupEntry> entries{{.buffer = parameters.get(), .size = WGPU_WHOLE_SIZE}};
  for (const json& binding : dispatch.at("bindings")) {
    const auto type = binding.at("type") == "storage" ? WGPUBufferBindingType_Storage
                                                      : WGPUBufferBindingType_ReadOnlyStorage;
    kinds.push_back(
        {.binding = binding.at("binding"), .visibility = WGPUShaderStage_Compute, .buffer = {.type = type}});
    entries.push_back({.binding = binding.at("binding"),
                       .buffer = slots.at(binding.at("slot")).at(binding.at("index")).get(),
                       .offset = binding.at("offset"),
                       .size = binding.at("size")});
  }
  const WGPUBindGroupLayoutDescriptor all_kinds{.entryCount = kinds.size(), .entries = kinds.data()};
  const Owned<WGPUBindGroupLayout> layout(wgpuDeviceCreateBindGroupLayout(host.device(), &all_kinds));
  const WGPUBindGroupDescriptor all_entries{
      .layout = layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  const Owned<WGPUBindGroup> group(wgpuDeviceCreateBindGroup(host.device(), &all_entries));
  const Owned<WGPUComputePipeline> pipeline = compile(host.device(), wgsl, layout.get());

  host.submit([&](WGPUCommandEncoder encoder) {
    const Owned<WGPUComputePassEncoder> pass(wgpuCommandEncoderBeginComputePass(encoder, nullptr));
    wgpuComputePassEncoderSetPipeline(pass.get(), pipeline.get());
    wgpuComputePassEncoderSetBindGroup(pass.get(), 0, group.get(), 0, nullptr);
    const json& grid = dispatch.at("grid");
    wgpuComputePassEncoderDispatchWorkgroups(pass.get(), grid.at(0), grid.at(1), grid.at(2));
    wgpuComputePassEncoderEnd(pass.get());
  });
}

/// Follows docs/embedding.md, with nothing of wgops but the JSON.
Contents run_plan(const RawHost& host, const json& plan, const std::vector<Contents>& inputs) {
  REQUIRE(plan.at("version") == 1);
  const json& output = plan.at("outputs").at(0);
  const TensorSpec spec{parse_dtype(output.at("dtype").get<std::string>()), output.at("shape")};
  Slots slots;
  for (const Contents& input : inputs) slots["input"].push_back(host.upload(input));
  slots["output"].push_back(host.upload(Contents(spec.bytes(), std::byte{0xEE})));
  slots["scratch"].push_back(host.create_buffer(plan.at("scratch_bytes"), WGPUBufferUsage_Storage));
  for (const json& dispatch : plan.at("dispatches")) {
    run_dispatch(host, dispatch, plan.at("shaders").at(dispatch.at("shader").get<std::size_t>()), slots);
  }
  Contents result = host.read(slots["output"][0].get());
  result.resize(spec.bytes());
  return result;
}

/// Checks the exported plan's result against the library's own, and returns the plan.
json check_exported(const Request& request, const Limits& limits = {}, const KernelChoice& kernel = {}) {
  const Device device({.limits = limits});
  std::vector<Contents> inputs;
  std::vector<Tensor> tensors;
  tensors.reserve(request.inputs.size());
  for (const TensorSpec& spec : request.inputs) {
    tensors.push_back(device.upload(inputs.emplace_back(pattern(spec.bytes())), spec));
  }
  const Tensor result = device.call(request.op, tensors, request.attributes, {.kernel = kernel})[0];
  Contents expected(result.spec().bytes());
  result.read(expected);

  json plan = json::parse(Plan(request, limits, kernel).to_json());
  CHECK((run_plan(RawHost(), plan, inputs) == expected));
  return plan;
}

}  // namespace

TEST_CASE("an exported plan runs on WebGPU's calls alone") {
  SECTION("several inputs, and an output that ends inside a word") {
    check_exported({"Where", {{DType::boolean, {5, 1}}, {DType::uint8, {5, 7}}, {DType::uint8, {7}}}});
  }
  SECTION("split into bindings at offsets") {
    const json plan = check_exported({"Transpose", {{DType::int16, {37, 29}}}}, {.max_binding_bytes = 1024});
    CHECK(plan.at("dispatches").size() > 1);
  }
  SECTION("with scratch and tables") {
    const Attributes attributes{{"sizes", Ints{7, 3, 9}}, {"mode", "cubic"}};
    const json plan =
        check_exported({"Resize", {{DType::uint8, {4, 5, 6}}}, attributes}, {}, {"resample_passes"});
    CHECK(plan.at("scratch_bytes") > 0);
    CHECK_FALSE(plan.at("dispatches").at(0).at("table").empty());
  }
}

TEST_CASE("a wrapped device's error callback gets the host's errors, and none of ours") {
  const RawHost host;
  const auto make_error = [&] { host.create_buffer(4, WGPUBufferUsage_MapRead | WGPUBufferUsage_Storage); };
  {
    const Device device = Device::wrap(host.device());
    const RawHost::Buffer destroyed = host.create_buffer(16, WGPUBufferUsage_Storage);
    const Tensor view = device.view(destroyed.get(), {DType::int32, {4}});
    wgpuBufferDestroy(destroyed.get());
    CHECK_THROWS_AS(device.prepare("Transpose", {view}), DeviceError);
    CHECK(host.errors().empty());

    make_error();
    CHECK(host.errors().size() == 1);
    check_device_works(device);
  }
  make_error();
  CHECK(host.errors().size() == 2);
}

TEST_CASE("a recorded call changes no byte of the host's buffer outside its output") {
  const RawHost host;
  const Device device = Device::wrap(host.device());
  for (const std::int64_t length : {1, 2, 3, 5, 15, 17, 35}) {
    CAPTURE(length);
    Contents expected(64, std::byte{0xEE});
    const RawHost::Buffer buffer = host.upload(expected);
    const TensorSpec spec{DType::uint8, {length}};
    const Contents values = pattern(spec.bytes());
    const Prepared copy = device.prepare("Transpose", {device.upload(values, spec)}, {},
                                         {.outputs = {device.view(buffer.get(), spec, 12)}});
    host.submit([&](WGPUCommandEncoder encoder) { copy.record(encoder); });
    std::ranges::copy(values, expected.begin() + 12);
    CHECK((host.read(buffer.get()) == expected));
  }
}
