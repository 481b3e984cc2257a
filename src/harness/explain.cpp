#include "harness/explain.hpp"

#include <algorithm>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "graph/plan.hpp"
#include "harness/profile.hpp"
#include "harness/table.hpp"
#include "harness/workload.hpp"
#include "ops/placement.hpp"
#include "passes/passes.hpp"

namespace wgops::harness {
namespace {

/// A split tensor can take thousands, which differ only in their numbers.
constexpr std::size_t kMaxDispatchesShown = 8;

std::string slot_name(const kernels::Slot& slot, const cases::Case& test) {
  using enum kernels::SlotKind;
  if (slot.kind == input) return test.input_name(slot.index);
  if (slot.kind == output) return test.output_name(slot.index);
  const bool numbered = slot.kind != scratch && slot.kind != table;
  return fmt::format("{}{}", kernels::slot_name(slot.kind), numbered ? fmt::format(" {}", slot.index) : "");
}

void print_field(std::string_view name, std::string_view value, Console& console) {
  console.line(fmt::format("  {:<11} {}", name, value));
}

void print_request(const cases::Case& test, Console& console) {
  const Request& request = test.request;
  for (std::size_t i = 0; i < request.inputs.size(); ++i)
    print_field(test.input_name(i), to_string(request.inputs[i]), console);
  for (const auto& [name, value] : request.attributes) print_field(name, to_string(value), console);
  for (std::size_t i = 0; i < request.outputs.size(); ++i)
    print_field(test.output_name(i), to_string(request.outputs[i]), console);
}

std::string node_list(const graph::Network& network, const std::vector<std::size_t>& nodes) {
  return fmt::format("{}", fmt::join(node_labels(network, nodes), ", "));
}

void print_fusion(const cases::Case& test, const kernels::Plan& plan, Console& console) {
  const graph::Resolved resolved = graph::resolve(*test.network, test.request);
  std::vector<std::size_t> folded;
  for (std::size_t node = 0; node < resolved.requests.size(); ++node) {
    if (!resolved.requests[node]) folded.push_back(node);
  }
  if (!folded.empty()) print_field("on the host", node_list(*test.network, folded), console);
  std::uint64_t bytes = 0;
  for (const kernels::Stage& stage : plan.stages) bytes += stage.bytes;
  print_field("bytes",
              fmt::format("{} moved, of {} node by node: {} saved", bytes, plan.unfused_bytes,
                          plan.unfused_bytes - std::min(bytes, plan.unfused_bytes)),
              console);
}

/// The plan's shader keys, each once, in the order of their first use.
std::vector<std::string> shaders_of(const kernels::Plan& plan) {
  std::vector<std::string> keys;
  for (const kernels::Dispatch& dispatch : plan.dispatches) {
    if (std::ranges::count(keys, *dispatch.shader_key) == 0) keys.push_back(*dispatch.shader_key);
  }
  return keys;
}

void print_stage(const cases::Case& test, const kernels::Plan& plan, std::size_t number,
                 const std::vector<std::string>& shaders, Console& console) {
  const kernels::Stage& stage = plan.stages[number];
  if (test.network) print_field("nodes", node_list(*test.network, stage.nodes), console);
  print_field("variant", fmt::format("{}: {}", stage.variant, stage.reason), console);
  print_field("applicable", fmt::format("{}", fmt::join(stage.applicable, ", ")), console);
  print_field("kind", stage.kind, console);
  const std::size_t count = plan.dispatches.size();
  const std::size_t end = number + 1 < plan.stages.size() ? plan.stages[number + 1].first_dispatch : count;
  const std::size_t shown = std::min(end, stage.first_dispatch + kMaxDispatchesShown);
  for (std::size_t i = stage.first_dispatch; i < shown; ++i) {
    const kernels::Dispatch& dispatch = plan.dispatches[i];
    const auto shader = std::ranges::find(shaders, *dispatch.shader_key) - shaders.begin();
    console.line(fmt::format("  dispatch {} of {}: shader {} on a grid of {} x {} workgroups", i + 1, count,
                             shader + 1, dispatch.grid_x, dispatch.grid_y));
    console.line(fmt::format("    parameters  {}", dispatch.parameters));
    for (const kernels::Binding& binding : dispatch.bindings) {
      console.line(fmt::format("    {:<11} {}, {} bytes at {}", binding.writable ? "read_write" : "read",
                               slot_name(binding.slot, test), binding.size, binding.offset));
    }
  }
  if (shown < end) {
    console.line(fmt::format("  and {} more dispatches, which --json lists", end - shown));
  }
}

}  // namespace

Explanation explain_case(const cases::Case& test, kernels::Target target, bool exported) {
  Explanation explanation;
  explanation.outcome = attempt(test, [&](Outcome& outcome) {
    target = ops::with_own_buffers(target, test.request.inputs, test.request.outputs, exported ? 4 : 16);
    target.kernel = kernel_for(test, target.kernel);
    if (test.network) {
      explanation.network = std::make_shared<const graph::Network>(
          exported ? passes::simplify(*test.network) : passes::pack(*test.network).network);
    }
    explanation.plan = graph::make_plan(explanation.network.get(), test.request, target);
    outcome.variant = explanation.plan.main_stage().variant;
    return std::nullopt;
  });
  return explanation;
}

void print_explanation(cases::Case test, const Explanation& explanation, bool wgsl, Console& console) {
  const auto& [outcome, plan, network] = explanation;
  test.network = network;
  if (!outcome.passed()) {
    console.line("FAIL " + outcome.message);
    return;
  }
  console.line(fmt::format("\n{} {}", short_op_name(test.request.op), test.name));
  print_request(test, console);
  if (test.network) print_fusion(test, plan, console);
  if (plan.scratch_bytes > 0) print_field("scratch", fmt::format("{} bytes", plan.scratch_bytes), console);
  if (!plan.temporaries.empty())
    print_field("temporaries", fmt::format("{} bytes", fmt::join(plan.temporaries, ", ")), console);
  const std::vector<std::string> shaders = shaders_of(plan);
  for (std::size_t stage = 0; stage < plan.stages.size(); ++stage)
    print_stage(test, plan, stage, shaders, console);

  if (!wgsl) return;
  for (std::size_t i = 0; i < shaders.size(); ++i) {
    console.line(fmt::format("\n// Shader {}\n{}", i + 1, kernels::render_shader(shaders[i])));
  }
}

}  // namespace wgops::harness
