// The commands `devices` and `ops`.
#include "commands.hpp"
#include "core/fail.hpp"
#include "ops/operator.hpp"

namespace wgops::cli {
namespace {

void print_adapter(std::size_t position, const AdapterInfo& adapter, Console& console) {
  const Limits& limits = adapter.limits;
  console.line(fmt::format("{}: {}", position, harness::describe(adapter)));
  console.line(fmt::format("  features           {}", fmt::join(adapter.features, ", ")));
  console.line(fmt::format("  buffer             {} bytes", limits.max_buffer_bytes));
  console.line(fmt::format("  storage binding    {} bytes, at a multiple of {}", limits.max_binding_bytes,
                           limits.binding_alignment));
  console.line(fmt::format("  storage buffers    {} a shader", limits.max_storage_buffers));
  console.line(fmt::format("  workgroup          {} invocations, {} bytes of memory",
                           limits.max_workgroup_size, limits.max_workgroup_bytes));
  console.line(fmt::format("  grid               {} workgroups a dimension", limits.max_workgroups));
}

void print_entry(std::string_view name, std::string_view text, Console& console) {
  constexpr std::size_t kWidth = 20;
  if (name.size() > kWidth) console.line(fmt::format("  {}", std::exchange(name, "")));
  console.line(fmt::format("  {:<{}} {}", name, kWidth, text));
}

void print_operands(std::string_view heading, const std::vector<ops::Operand>& operands, Console& console) {
  console.line(heading);
  for (const ops::Operand& operand : operands) {
    std::string name = fmt::format("{}{}", operand.name, operand.repeats ? "_0, ..." : "");
    if (!operand.alias.empty()) name += fmt::format(" (or {})", operand.alias);
    print_entry(name, operand.summary, console);
  }
}

void print_contract(const ops::Operator& op, Console& console) {
  console.line(fmt::format("{}\n{}\n\ndtypes\n  {}", op.id, op.summary, op.dtypes));
  print_operands("inputs", op.inputs, console);
  print_operands("outputs", op.outputs, console);
  if (!op.attributes.empty()) console.line("attributes");
  for (const ops::AttributeInfo& attribute : op.attributes) {
    print_entry(
        attribute.name,
        fmt::format("{}{}", attribute.summary, attribute.is_operand ? "; may also be given as an input" : ""),
        console);
  }
  console.line("variants");
  for (const std::string_view name : op.variants) {
    const kernels::Variant* variant = kernels::find_variant(name);
    if (variant == nullptr) continue;
    print_entry(name, variant->summary, console);
    for (const kernels::Tunable& tunable : variant->tunables) {
      print_entry("", fmt::format("{} = {}", tunable.name, fmt::join(tunable.values, ", ")), console);
    }
  }
}

}  // namespace

Status list_devices(const Options& options, Console& console) {
  const std::vector<AdapterInfo> all = adapters();
  // Opening one gives the reason if there is none, and checks `--device`.
  const std::string chosen =
      all.empty() || !options.device.empty() ? Device({.adapter = options.device}).info().name : "";
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (chosen.empty() || all[i].name == chosen) print_adapter(i, all[i], console);
  }
  return Status::success;
}

Status list_operators(const Options& options, Console& console) {
  if (!options.op.empty()) {
    print_contract(ops::get_operator(options.op), console);
    return Status::success;
  }
  for (const ops::Operator* op : ops::all_operators())
    console.line(fmt::format("{:<24} {}", op->id, op->summary));
  return Status::success;
}

}  // namespace wgops::cli
