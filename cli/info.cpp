// The commands that read a model and need no device: `info`, and `stream-graph` for the Python package.
#include <algorithm>
#include <iostream>

#include "commands.hpp"
#include "core/fail.hpp"
#include "io/graph_stream.hpp"
#include "onnx_reader/onnx_file.hpp"
#include "runtime/describe.hpp"

namespace wgops::cli {
namespace {

io::OnnxFile open_model(const std::string& path) {
  if (path != "-") return io::OnnxFile(path);
  constexpr std::size_t kBlock = 1 << 20;
  constexpr std::size_t kPastProtobuf = std::size_t{1} << 31;
  std::vector<std::byte> bytes;
  while (std::cin && bytes.size() < kPastProtobuf) {
    const std::size_t size = bytes.size();
    bytes.resize(size + kBlock);
    std::cin.read(reinterpret_cast<char*>(&bytes[size]), kBlock);
    bytes.resize(size + static_cast<std::size_t>(std::cin.gcount()));
  }
  return io::OnnxFile(bytes);
}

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
  const ModelInfo model = open_model(options.op).describe();
  if (options.as_json) {
    console.line(runtime::info_json(model));
  } else {
    print_info(model, console);
  }
  return Status::success;
}

Status stream_graph(const Options& options, Console& /*console*/) {
  io::stream_graph(open_model(options.op).read({.outputs = options.outputs}), std::cout);
  return Status::success;
}

}  // namespace wgops::cli
