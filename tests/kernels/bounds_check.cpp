#include "kernels/bounds_check.hpp"

#include <algorithm>
#include <cctype>
#include <regex>

#include "core/fail.hpp"
#include "runtime/context.hpp"

namespace wgops::test {
namespace {

constexpr std::size_t kDispatchesAtEachEnd = 4;

/// Notes the array's number, the index and the length. A branch or an atomic at each index would take a
/// software adapter much longer to compile, so the entry point reports them once, at its end.
constexpr std::string_view kIndexCheck = R"(
var<private> noted: vec3u;

fn checked_index(index: u32, length: u32, number: u32) -> u32 {
  noted = select(noted, vec3u(number + 1u, index, length), index >= length);
  return index;
}

fn report_stray() {
  if noted.x == 0u { return; }
  if atomicExchange(&stray[0], 1u) == 0u {
    atomicStore(&stray[1], noted.x - 1u);
    atomicStore(&stray[2], noted.y);
    atomicStore(&stray[3], noted.z);
  }
}
)";

struct ShaderArray {
  std::string name;
  std::vector<std::string> lengths;  ///< WGSL, for each index in turn
};

std::vector<ShaderArray> shader_arrays(const std::string& wgsl) {
  static const std::regex declaration(R"(var<(storage|workgroup)[^>]*> (\w+): array<(.*)>;)");
  std::vector<ShaderArray> arrays;
  for (auto found = std::sregex_iterator(wgsl.begin(), wgsl.end(), declaration);
       found != std::sregex_iterator(); ++found) {
    ShaderArray& array = arrays.emplace_back(ShaderArray{found->str(2)});
    if (found->str(1) == "storage") {
      array.lengths = {fmt::format("arrayLength(&{})", array.name)};
      continue;
    }
    // "T, N", where T may be an array again.
    for (std::string type = found->str(3);; type = type.substr(6, type.rfind('>', type.rfind(',')) - 6)) {
      array.lengths.push_back(type.substr(type.rfind(',') + 1));
      if (!type.starts_with("array<")) break;
    }
  }
  return arrays;
}

std::size_t closing_bracket(const std::string& text, std::size_t at) {
  for (int depth = 0;; ++at) {
    depth += static_cast<int>(text.at(at) == '[') - static_cast<int>(text[at] == ']');
    if (depth == 0) return at;
  }
}

void check_indices(std::string& wgsl, const ShaderArray& array, std::size_t number) {
  for (std::size_t at = 0; (at = wgsl.find(array.name + '[', at + 1)) != std::string::npos;) {
    if (const char before = wgsl[at - 1]; std::isalnum(before) != 0 || before == '_' || before == '.')
      continue;
    std::size_t open = at + array.name.size();
    for (const std::string& length : array.lengths) {
      if (wgsl[open] != '[') break;
      wgsl.insert(closing_bracket(wgsl, open), fmt::format("), u32({}), {}u)", length, number));
      wgsl.insert(open + 1, "checked_index(u32(");
      open = closing_bracket(wgsl, open) + 1;
    }
  }
}

/// Makes the entry point a function that a new one calls, since it may return early.
void report_at_end(std::string& wgsl) {
  static const std::regex entry(R"((@compute\s+@workgroup_size\(\w+\)\s+fn main\()([^{]*)\) \{)");
  static const std::regex builtin(R"(@builtin\(\w+\))");
  static const std::regex type(R"(: \w+)");
  std::smatch found;
  if (!std::regex_search(wgsl, found, entry)) throw Error("the shader has no entry point");
  const std::string parameters = std::regex_replace(found.str(2), builtin, "");
  wgsl.replace(found.position(), found.length(),
               fmt::format("{} unchecked_main({}); report_stray(); }}\nfn unchecked_main({}) {{", found.str(),
                           std::regex_replace(parameters, type, ""), parameters));
}

}  // namespace

std::string stray_access(const Device& device, const kernels::Dispatch& dispatch, const std::string& wgsl) {
  const std::vector<ShaderArray> arrays = shader_arrays(wgsl);
  std::string checked = wgsl;
  for (std::size_t i = 0; i < arrays.size(); ++i) check_indices(checked, arrays[i], i);
  report_at_end(checked);
  std::vector<kernels::Binding> bindings = dispatch.bindings;
  bindings.push_back({.size = 16, .writable = true});
  checked += fmt::format("@group(0) @binding({}) var<storage, read_write> stray: array<atomic<u32>, 4>;{}",
                         bindings.size(), kIndexCheck);

  runtime::Context& context = *runtime::Access::context(device);
  const runtime::Pipeline pipeline = runtime::compile_pipeline(*context.gpu, checked, bindings);
  std::vector<runtime::Owned<WGPUBuffer>> buffers;
  std::vector<WGPUBindGroupEntry> entries;
  const auto bind = [&](std::uint64_t size, std::span<const std::uint32_t> words) {
    buffers.push_back(context.gpu->create_buffer(size, WGPUBufferUsage_Uniform | WGPUBufferUsage_Storage |
                                                           WGPUBufferUsage_CopySrc |
                                                           WGPUBufferUsage_CopyDst));
    if (!words.empty()) context.batch.write(buffers.back().get(), 0, std::as_bytes(words));
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()),
                       .buffer = buffers.back().get(),
                       .size = size});
  };
  bind(4 * dispatch.parameters.size(), dispatch.parameters);
  for (const kernels::Binding& binding : bindings)
    bind(binding.size, std::span(dispatch.table)
                           .first(binding.slot.kind == kernels::SlotKind::table ? dispatch.table.size() : 0));
  const WGPUBindGroupDescriptor descriptor{
      .layout = pipeline.layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  const runtime::Owned<WGPUBindGroup> group(wgpuDeviceCreateBindGroup(device.handle(), &descriptor));
  WGPUComputePassEncoder pass = context.batch.pass(1);
  wgpuComputePassEncoderSetPipeline(pass, pipeline.handle.get());
  wgpuComputePassEncoderSetBindGroup(pass, 0, group.get(), 0, nullptr);
  wgpuComputePassEncoderDispatchWorkgroups(pass, dispatch.grid_x, dispatch.grid_y, 1);

  const auto stray = device.view(buffers.back().get(), {DType::uint32, {4}}).download<std::uint32_t>();
  if (stray[0] == 0) return "";
  return fmt::format("{}[{}] is past its length of {}", arrays.at(stray[1]).name, stray[2], stray[3]);
}

std::string stray_access(const kernels::Plan& plan) {
  const Device device;
  const std::size_t count = plan.dispatches.size();
  for (std::size_t i = 0; i < count; ++i) {
    if (std::min(i, count - 1 - i) >= kDispatchesAtEachEnd) continue;
    const kernels::Dispatch& dispatch = plan.dispatches[i];
    const std::string fault = stray_access(device, dispatch, kernels::render_shader(*dispatch.shader_key));
    if (!fault.empty()) return fmt::format("in dispatch {} of {}, {}", i + 1, count, fault);
  }
  return "";
}

}  // namespace wgops::test
