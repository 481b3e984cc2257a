#include "onnx_reader/onnx_file.hpp"

#include <wgops/generator.hpp>

#include <algorithm>

#include "core/fail.hpp"
#include "core/needed.hpp"
#include "onnx_reader/outline.hpp"
#include "onnx_reader/tensor.hpp"

namespace wgops::io {
namespace {

constexpr std::string_view kNameOfBytes = "the model's bytes";

std::string message_of(const std::exception_ptr& thrown) try {
  std::rethrow_exception(thrown);
} catch (const Error& error) {
  return error.what();
}

}  // namespace

struct OnnxFile::State {
  std::string name;
  onnx::ModelProto model = {};
  Outline outline = {};
};

OnnxFile::OnnxFile(const std::filesystem::path& file) : state_(std::make_unique<State>(file.string())) {
  with_context(state_->name, [&] {
    read_proto(file, state_->model, "an ONNX model");
    state_->outline = read_outline(state_->model, file);
  });
}

OnnxFile::OnnxFile(std::span<const std::byte> bytes)
    : state_(std::make_unique<State>(std::string(kNameOfBytes))) {
  with_context(state_->name, [&] {
    parse_proto(bytes, state_->model, "an ONNX model");
    state_->outline = read_outline(state_->model, {});
  });
}

OnnxFile::OnnxFile(OnnxFile&&) noexcept = default;
OnnxFile::~OnnxFile() = default;

const Graph& OnnxFile::outline() const { return state_->outline.graph; }

ModelInfo OnnxFile::describe() const {
  ModelInfo info = with_context(state_->name, [&] { return Model::describe(outline()); });
  // The graph has no place for a tensor of a type that we lack.
  const NameSet needed = needed_tensors(outline());
  NameSet unreadable;
  for (const auto& [name, error] : state_->outline.unreadable) {
    if (!needed.contains(name)) continue;
    if (unreadable.empty()) info.notices.push_back(message_of(error));
    unreadable.insert(name);
  }
  const onnx::GraphProto& proto = state_->model.graph();
  for (int i = 0; i < proto.input_size(); ++i) {
    const ModelInfo::Value input = read_declaration(proto.input(i));
    if (!input.dtype && unreadable.contains(input.name))
      info.inputs.insert(info.inputs.begin() + std::min<std::ptrdiff_t>(i, std::ssize(info.inputs)), input);
  }
  for (const onnx::TensorProto& tensor : proto.initializer()) {
    if (unreadable.contains(tensor.name())) info.weight_bytes += tensor.raw_data().size();
  }
  return info;
}

Graph OnnxFile::read(const ModelOptions& options) && {
  const std::unique_ptr<State> state = std::move(state_);
  return with_context(state->name, [&] {
    select_outputs(state->outline.graph, options.outputs);
    // First, since an operator that we lack may well have attributes and inputs that we cannot read.
    const std::vector<std::string> lacking = Model::describe(state->outline.graph).lacking;
    if (!lacking.empty())
      fail<Unsupported>("wgops lacks the operator{} {}", lacking.size() == 1 ? "" : "s",
                        fmt::join(lacking, ", "));
    return complete(std::move(state->outline), options.on_progress);
  });
}

}  // namespace wgops::io

namespace wgops {

Graph read_onnx(const std::filesystem::path& file, const ModelOptions& options) {
  return io::OnnxFile(file).read(options);
}

Graph read_onnx(std::span<const std::byte> bytes, const ModelOptions& options) {
  return io::OnnxFile(bytes).read(options);
}

Model Model::load(const Device& device, const std::filesystem::path& file, const ModelOptions& options) {
  Graph graph = read_onnx(file, options);
  return with_context(file.string(), [&] { return Model(device, std::move(graph), options); });
}

Model Model::load(const Device& device, std::span<const std::byte> bytes, const ModelOptions& options) {
  return {device, read_onnx(bytes, options), options};
}

Generator Generator::load(const Device& device, const std::filesystem::path& file,
                          const GeneratorOptions& options) {
  Graph graph = read_onnx(file, {.on_progress = options.on_progress});
  return with_context(file.string(), [&] { return Generator(device, std::move(graph), options); });
}

ModelInfo Model::describe(const std::filesystem::path& file) { return io::OnnxFile(file).describe(); }
ModelInfo Model::describe(std::span<const std::byte> bytes) { return io::OnnxFile(bytes).describe(); }

}  // namespace wgops
