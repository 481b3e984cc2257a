#include "harness/explain.hpp"

#include <algorithm>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "harness/workload.hpp"
#include "ops/operator.hpp"

namespace wgops::harness {
namespace {

/// A split tensor can take thousands, which differ only in their numbers.
constexpr std::size_t kMaxDispatchesShown = 8;

std::string_view slot_name(const kernels::Slot& slot, const ops::Operator& op) {
  if (slot.kind == kernels::SlotKind::input) return op.inputs[slot.index].name;
  if (slot.kind == kernels::SlotKind::output) return op.outputs[slot.index].name;
  return slot.kind == kernels::SlotKind::scratch ? "scratch" : "table";
}

void print_request(const Request& request, const ops::Operator& op, Console& console) {
  const auto print = [&](std::string_view name, const std::string& value) {
    console.line(fmt::format("  {:<11} {}", name, value));
  };
  for (std::size_t i = 0; i < op.inputs.size(); ++i) print(op.inputs[i].name, to_string(request.inputs[i]));
  for (const auto& [name, value] : request.attributes) print(name, to_string(value));
  for (std::size_t i = 0; i < op.outputs.size(); ++i)
    print(op.outputs[i].name, to_string(request.outputs[i]));
}

/// The plan's shader keys, each once, in the order of their first use.
std::vector<std::string> shaders_of(const kernels::Plan& plan) {
  std::vector<std::string> keys;
  for (const kernels::Dispatch& dispatch : plan.dispatches) {
    if (std::ranges::count(keys, dispatch.shader_key) == 0) keys.push_back(dispatch.shader_key);
  }
  return keys;
}

void print_dispatches(const kernels::Plan& plan, const ops::Operator& op, Console& console) {
  const std::vector<std::string> shaders = shaders_of(plan);
  const std::size_t count = plan.dispatches.size();
  for (std::size_t i = 0; i < std::min(count, kMaxDispatchesShown); ++i) {
    const kernels::Dispatch& dispatch = plan.dispatches[i];
    const auto shader = std::ranges::find(shaders, dispatch.shader_key) - shaders.begin();
    console.line(fmt::format("  dispatch {} of {}: shader {} on a grid of {} x {} workgroups", i + 1, count,
                             shader + 1, dispatch.grid_x, dispatch.grid_y));
    console.line(fmt::format("    parameters  {}", dispatch.parameters));
    for (const kernels::Binding& binding : dispatch.bindings) {
      console.line(fmt::format("    {:<11} {}, {} bytes at {}", binding.writable ? "read_write" : "read",
                               slot_name(binding.slot, op), binding.size, binding.offset));
    }
  }
  if (count > kMaxDispatchesShown) {
    console.line(fmt::format("  and {} more dispatches, which --json lists", count - kMaxDispatchesShown));
  }
}

}  // namespace

Explanation explain_case(const cases::Case& test, kernels::Target target, bool padded) {
  Explanation explanation;
  explanation.outcome = attempt(test, [&](Outcome& outcome) {
    int buffer = 0;
    const auto place = [&](const TensorSpec& spec) {
      return kernels::Placement{.buffer = buffer++, .capacity = round_up(spec.bytes(), padded ? 16 : 4)};
    };
    std::ranges::transform(test.request.inputs, std::back_inserter(target.inputs), place);
    std::ranges::transform(test.request.outputs, std::back_inserter(target.outputs), place);
    target.kernel = kernel_for(test, target.kernel);
    explanation.plan = ops::make_plan(test.request, target);
    outcome.variant = explanation.plan.variant;
    return std::nullopt;
  });
  return explanation;
}

void print_explanation(const cases::Case& test, const Explanation& explanation, bool wgsl, Console& console) {
  const auto& [outcome, plan] = explanation;
  if (!outcome.passed()) {
    console.line("FAIL " + outcome.message);
    return;
  }
  const ops::Operator& op = ops::get_operator(test.request.op);
  console.line(fmt::format("\n{} {}", op.name(), test.name));
  print_request(test.request, op, console);
  console.line(fmt::format("  variant     {}: {}", plan.variant, plan.reason));
  console.line(fmt::format("  applicable  {}", fmt::join(plan.applicable, ", ")));
  console.line(fmt::format("  kind        {}", plan.kind));
  if (plan.scratch_bytes > 0) console.line(fmt::format("  scratch     {} bytes", plan.scratch_bytes));
  print_dispatches(plan, op, console);

  if (!wgsl) return;
  const std::vector<std::string> shaders = shaders_of(plan);
  for (std::size_t i = 0; i < shaders.size(); ++i) {
    console.line(fmt::format("\n// Shader {}\n{}", i + 1, kernels::render_shader(shaders[i])));
  }
}

}  // namespace wgops::harness
