// Models and generators.
#include "requests.hpp"
#include "runtime/describe.hpp"
#include "runtime/native.hpp"
#include "sources.hpp"

namespace wgops::web {
namespace {

std::string model_json(const Model& model, const SourceUse& use) {
  const auto name = [](const Graph::Input& input) { return json_string(input.name); };
  return fmt::format(R"({{"id":{},"keepsSources":{},"info":{},"inputs":{},"hostInputs":{},"outputs":{}}})",
                     hold(model), use.use_count() > 1, runtime::info_json(model.info()),
                     json_list(model.inputs(), name), json_list(model.host_inputs(), json_string),
                     json_list(model.outputs(), json_string));
}

Task<Graph> read_source(const Json& request, const ModelOptions& options, const SourceUse& use) {
  return read_model(request.at("name").string(), request.at("size").integer(), options, use);
}

Sampling read_sampling(const Json& given) {
  Sampling sampling{given.at("temperature").number(), given.at("topK").integer(), given.at("topP").number()};
  if (const std::optional<Json> seed = given.find("seed")) sampling.seed = seed->integer();
  return sampling;
}

}  // namespace

Task<std::string> build_model(Device device, const Json& request) {
  const SourceUse use = std::make_shared<int>();
  const auto take_bytes = [&](const Json& given, Graph::Constant& constant) {
    const std::span<const std::byte> bytes = bytes_of(given);
    constant.data.assign(bytes.begin(), bytes.end());
    if (const std::optional<Json> source = given.find("source"))
      constant.remote = remote_bytes(source->integer(), 0, use);
  };
  const Model model(device, graph_from_json(request, take_bytes));
  co_return model_json(model, use);
}

Task<std::string> load_model(Device device, const Json& request) {
  const SourceUse use = std::make_shared<int>();
  ModelOptions options{.outputs = read_names(request.find("outputs"))};
  if (const std::optional<Json> trips = request.find("maxLoopTrips"))
    options.max_loop_trips = trips->integer();
  Graph graph = co_await read_source(request, options, use);
  const Model model(device, std::move(graph), options);
  co_return model_json(model, use);
}

Task<std::string> load_generator(Device device, const Json& request) {
  const SourceUse use = std::make_shared<int>();
  const GeneratorOptions options{request.at("capacity").integer(), request.at("chunk").integer()};
  Graph graph = co_await read_source(request, {}, use);
  const auto generator = std::make_shared<Generator>(device, std::move(graph), options);
  co_return fmt::format(R"({{"id":{},"keepsSources":{},"capacity":{}}})", hold(generator),
                        use.use_count() > 1, generator->capacity());
}

Task<std::string> step_generator(Device /*device*/, const Json& request) {
  const auto generator = held<std::shared_ptr<Generator>>(request.at("generator"));
  if (const std::optional<Json> length = request.find("truncate")) generator->truncate(length->integer());
  if (const std::optional<Json> tokens = request.find("append")) {
    Ints ids(tokens->size());
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = tokens->item(i).integer();
    generator->append(ids);
  }
  if (request.find("logits")) co_return tensor_json(runtime::Access::logits(*generator));
  if (!request.find("pick")) co_return "null";
  const Tensor picked = runtime::Access::pick(*generator, read_sampling(request.at("pick")));
  std::int64_t token = 0;
  co_await runtime::native::read(picked, std::as_writable_bytes(std::span(&token, 1)));
  co_return fmt::to_string(token);
}

}  // namespace wgops::web
