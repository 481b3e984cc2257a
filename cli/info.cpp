// The command `info`, which needs no device.
#include <algorithm>
#include <iostream>

#include "commands.hpp"
#include "core/fail.hpp"
#include "onnx_reader/storage.hpp"
#include "runtime/describe.hpp"

namespace wgops::cli {
namespace {

std::string type_text(const ModelInfo::Value& value) {
  std::string text(value.dtype ? dtype_name(*value.dtype) : "?");
  if (value.shape) {
    std::vector<std::string> extents;
    for (const Dimension& dimension : *value.shape) {
      const std::string extent = std::visit([](const auto& held) { return fmt::to_string(held); }, dimension);
      extents.push_back(extent.empty() ? "?" : extent);
    }
    text += fmt::format("[{}]", fmt::join(extents, ", "));
  }
  return value.has_default ? text + ", with a default" : text;
}

using Rows = std::vector<std::pair<std::string, std::string>>;

void print_section(Console& console, std::string_view title, const Rows& rows) {
  constexpr std::size_t kWidestName = 48;
  std::size_t width = 0;
  for (const auto& [name, text] : rows) width = std::max(width, std::min(name.size(), kWidestName));
  console.line(title);
  for (const auto& [name, text] : rows) console.line(fmt::format("  {:{}}  {}", name, width, text));
}

Rows value_rows(const std::vector<ModelInfo::Value>& values) {
  Rows rows;
  rows.reserve(values.size());
  for (const ModelInfo::Value& value : values) rows.emplace_back(value.name, type_text(value));
  return rows;
}

void print_info(const ModelInfo& model, Console& console) {
  print_section(console, "inputs", value_rows(model.inputs));
  print_section(console, "outputs", value_rows(model.outputs));
  Rows opsets;
  for (const auto& [domain, version] : model.opsets) opsets.emplace_back(domain, fmt::to_string(version));
  print_section(console, "opsets", opsets);
  Rows operators;
  for (const auto& [op, count] : model.operators) {
    const bool lacking = std::ranges::binary_search(model.lacking, op);
    operators.emplace_back(op, fmt::format("{:5}{}", count, lacking ? "  lacking" : ""));
  }
  print_section(console, "operators", operators);
  console.line(fmt::format("weights: {} bytes ({:.1f} MB)", model.weight_bytes,
                           static_cast<double>(model.weight_bytes) / 1e6));
  console.line(model.lacking.empty() ? "wgops has every operator"
                                     : fmt::format("wgops lacks {}", fmt::join(model.lacking, ", ")));
  for (const std::string& notice : model.notices) console.notice(notice);
}

}  // namespace

Status info(const Options& options, Console& console) {
  const ModelInfo model =
      options.op == "-" ? Model::describe(io::read_stream(std::cin)) : Model::describe(options.op);
  if (options.as_json) {
    console.line(runtime::info_json(model));
  } else {
    print_info(model, console);
  }
  return Status::success;
}

}  // namespace wgops::cli
