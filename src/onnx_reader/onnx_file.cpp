#include "onnx_reader/onnx_file.hpp"

#include <wgops/generator.hpp>

#include <algorithm>

#include "core/fail.hpp"
#include "core/json.hpp"
#include "core/needed.hpp"
#include "onnx_reader/outline.hpp"
#include "onnx_reader/tensor.hpp"

namespace wgops::io {
namespace {

template <class Open>
OnnxFile parse_model(std::string name, Open open) {
  auto message = with_context(
      name, [&] { return Message::parse(open(), &onnx__ModelProto_msg_init, kOnnxModel).get(); });
  return {std::move(name), std::move(message)};
}

std::string message_of(const std::exception_ptr& thrown) try {
  std::rethrow_exception(thrown);
} catch (const Error& error) {
  return error.what();
}

}  // namespace

struct OnnxFile::State {
  std::string name;
  std::shared_ptr<const Message> message;
  Outline outline = {};

  const onnx_ModelProto* model() const { return reinterpret_cast<const onnx_ModelProto*>(message->root); }
};

OnnxFile::OnnxFile(std::string name, std::shared_ptr<const Message> message)
    : state_(std::make_unique<State>(std::move(name), std::move(message))) {
  state_->outline = with_context(state_->name, [&] { return read_outline(*state_->message); });
}

OnnxFile::OnnxFile(const std::filesystem::path& file)
    : OnnxFile(parse_model(file.string(), [&] { return file_storage(file, kOnnxModel); })) {}

OnnxFile::OnnxFile(std::span<const std::byte> bytes)
    : OnnxFile(parse_model(std::string(kNameOfBytes), [&] { return memory_storage(bytes); })) {}

OnnxFile::OnnxFile(OnnxFile&&) noexcept = default;
OnnxFile::~OnnxFile() = default;

const Graph& OnnxFile::outline() const { return state_->outline.graph; }

const std::set<std::string>& OnnxFile::external_files() const { return state_->outline.external_files; }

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
  const onnx_GraphProto* proto = onnx_ModelProto_graph(state_->model());
  const auto inputs = items(onnx_GraphProto_input, proto);
  for (std::ptrdiff_t i = 0; i < std::ssize(inputs); ++i) {
    const ModelInfo::Value input = read_declaration(inputs[i]);
    if (!input.dtype && unreadable.contains(input.name))
      info.inputs.insert(info.inputs.begin() + std::min(i, std::ssize(info.inputs)), input);
  }
  for (const auto* tensor : items(onnx_GraphProto_initializer, proto)) {
    if (!unreadable.contains(text(onnx_TensorProto_name(tensor)))) continue;
    const auto left = state_->message->raw_data.find(tensor);
    info.weight_bytes +=
        left != state_->message->raw_data.end() ? left->second.size : onnx_TensorProto_raw_data(tensor).size;
  }
  return info;
}

std::string OnnxFile::metadata_json() const {
  const onnx_ModelProto* model = state_->model();
  const onnx_GraphProto* graph = onnx_ModelProto_graph(model);
  const auto quoted = [](upb_StringView view) { return json_string(text(view)); };
  std::map<std::string, upb_StringView> properties;
  for (const auto* entry : items(onnx_ModelProto_metadata_props, model))
    properties[text(onnx_StringStringEntryProto_key(entry))] = onnx_StringStringEntryProto_value(entry);
  return fmt::format(R"({{"producer_name":{},"graph_name":{},"domain":{},"description":{},)"
                     R"("graph_description":{},"version":{},"custom_metadata_map":{}}})",
                     quoted(onnx_ModelProto_producer_name(model)), quoted(onnx_GraphProto_name(graph)),
                     quoted(onnx_ModelProto_domain(model)), quoted(onnx_ModelProto_doc_string(model)),
                     quoted(onnx_GraphProto_doc_string(graph)), onnx_ModelProto_model_version(model),
                     json_object(properties, quoted));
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
