#include "harness/onnx_cases.hpp"

#include <wgops/model.hpp>

#include <algorithm>

#include "cases/load.hpp"
#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "graph/plan.hpp"
#include "harness/bind_model.hpp"
#include "onnx_reader/tensor_file.hpp"

namespace wgops::harness {
namespace {

namespace fs = std::filesystem;
using cases::NamedTensor;

/// Reads the model again, with the inputs that `network` has: a tensor that was given replaces its constant.
std::function<graph::Network()> reader_of(const fs::path& path, const graph::Network& network) {
  return [path, inputs = std::vector<Graph::Input>(network.inputs.begin(), network.inputs.end())] {
    Graph graph = read_onnx(path);
    graph.inputs = inputs;
    std::erase_if(graph.constants, [&](const Graph::Constant& constant) {
      return std::ranges::count(inputs, constant.name, &Graph::Input::name) > 0;
    });
    return graph::Network(std::move(graph));
  };
}

/// Integers must be equal, but a filtered Resize may round a tie either way.
double integer_tolerance(const graph::Network& network) {
  const auto filters = [](const graph::Node& node) {
    const auto mode = node.attributes.find("mode");
    return node.op->name() == "Resize" && mode != node.attributes.end() &&
           mode->second != Attribute("nearest");
  };
  return std::ranges::any_of(network.nodes, filters) ? 1 : 0;
}

cases::Case case_on(Graph graph, std::vector<NamedTensor> tensors) {
  cases::Call call = bind_model(std::move(graph), std::move(tensors));
  cases::Case test{.request = std::move(call.request), .network = call.network, .own_inputs = true};
  for (HostTensor& input : call.inputs) test.inputs.push_back(cases::listed(std::move(input)));
  test.request.outputs.resize(test.network->outputs.size());
  test.outputs.resize(test.request.outputs.size(), {.allow_nan = true});
  return test;
}

/// The files KIND_0.pb, KIND_1.pb and so on. They go by their own names if each is a different one of
/// `known`, and otherwise in the order of `ordered`.
std::vector<NamedTensor> read_tensors(const fs::path& folder, std::string_view kind,
                                      const std::vector<std::string>& known,
                                      const std::vector<std::string>& ordered) {
  std::vector<NamedTensor> tensors;
  bool named = true;
  std::error_code ignored;
  for (fs::path file; fs::exists(file = folder / fmt::format("{}_{}.pb", kind, tensors.size()), ignored);) {
    auto [name, tensor] = io::read_named_tensor_proto(file);
    named = named && std::ranges::count(known, name) > 0 &&
            std::ranges::count(tensors, name, &NamedTensor::name) == 0;
    tensors.push_back({std::move(name), std::move(tensor)});
  }
  if (named) return tensors;
  const std::vector<std::string>& names = tensors.size() == known.size() ? known : ordered;
  if (tensors.size() != names.size())
    fail("{} has {} files {}_N.pb, but the model has the {}s {}", folder.filename().string(), tensors.size(),
         kind, kind, names);
  for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i].name = names[i];
  return tensors;
}

cases::Case data_set_case(Graph graph, const fs::path& folder) {
  std::vector<std::string> inputs;
  std::vector<std::string> required;
  for (const Graph::Input& input : graph.inputs) {
    inputs.push_back(input.name);
    if (std::ranges::count(graph.constants, input.name, &Graph::Constant::name) == 0)
      required.push_back(input.name);
  }
  std::vector<NamedTensor> expected = read_tensors(folder, "output", graph.outputs, graph.outputs);
  cases::Case test = case_on(std::move(graph), read_tensors(folder, "input", inputs, required));
  for (std::size_t i = 0; i < test.outputs.size(); ++i) {
    const std::string name = test.output_name(i);
    const auto given = std::ranges::find(expected, name, &NamedTensor::name);
    if (given == expected.end()) fail("{} has no file for the output '{}'", folder.filename().string(), name);
    const DType dtype = given->tensor.spec.dtype;
    test.request.outputs[i] = given->tensor.spec;
    test.outputs[i] = {.data = cases::listed(given->tensor),
                       .tolerance = is_float(dtype)     ? 1e-7
                                    : is_integer(dtype) ? integer_tolerance(*test.network)
                                                        : 0,
                       .relative_tolerance = is_float(dtype) ? 1e-3 : 0,
                       .allow_nan = true,
                       .by_value = true};
  }
  if (!test.network->is_segmented()) graph::resolve(*test.network, test.request);
  return test;
}

TensorSpec declared_spec(const graph::Input& input, const Attributes& extents) {
  if (!input.shape) fail("input '{}' has no fixed shape, and no -i or test_data_set_* gives it", input.name);
  TensorSpec spec{input.dtype};
  for (const Dimension& dimension : *input.shape) {
    const auto* symbol = std::get_if<std::string>(&dimension);
    if (symbol != nullptr && !extents.contains(*symbol)) {
      fail("input '{}' has no fixed extent on axis {}: give {}-i or a test_data_set_*", input.name,
           spec.shape.size(), symbol->empty() ? "" : fmt::format("--dim {}=EXTENT, ", *symbol));
    }
    spec.shape.push_back(symbol != nullptr ? get_int(extents, *symbol).value()
                                           : std::get<std::int64_t>(dimension));
  }
  return spec;
}

cases::Case declared_case(Graph graph, const Attributes& extents) {
  const auto network = std::make_shared<const graph::Network>(std::move(graph));
  Request request{.op = label_of(*network)};
  for (const graph::Input& input : network->inputs) {
    if (input.on_host) fail("input '{}' is no constant, and no -i or test_data_set_* gives it", input.name);
    request.inputs.push_back(declared_spec(input, extents));
  }
  return cases::make_case("", std::move(request), 0, network);
}

std::vector<fs::path> data_sets(const fs::path& folder) {
  std::vector<fs::path> sets;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    if (entry->path().filename().string().starts_with("test_data_set_")) sets.push_back(entry->path());
  }
  std::ranges::sort(sets);
  return sets;
}

}  // namespace

std::vector<cases::Case> load_onnx_cases(const fs::path& path, const Attributes& extents,
                                         const std::vector<NamedTensor>& inputs) {
  const bool in_folder = inputs.empty() && cases::lower_case(path.filename()) == "model.onnx";
  const std::vector<fs::path> sets = in_folder ? data_sets(path.parent_path()) : std::vector<fs::path>();
  std::error_code ignored;
  const fs::path folder = fs::absolute(path, ignored).lexically_normal().parent_path();
  const std::string name = (sets.empty() ? path.stem() : folder.filename()).string();
  Graph graph;
  try {
    graph = read_onnx(path);
  } catch (const Error&) {
    return {{.file = path.string(), .name = name, .error = std::current_exception()}};
  }

  const std::vector<std::string> notices = graph.notices;
  std::vector<cases::Case> tests;
  for (std::size_t i = 0; i < std::max<std::size_t>(sets.size(), 1); ++i) {
    const std::string own = sets.size() > 1 ? fmt::format("{}/{}", name, sets[i].filename().string()) : name;
    try {
      // The last case takes the weights, so that a lone one never copies them.
      Graph copy = i + 1 < sets.size() ? graph : std::exchange(graph, {});
      cases::Case test = !sets.empty()     ? data_set_case(std::move(copy), sets[i])
                         : !inputs.empty() ? case_on(std::move(copy), inputs)
                                           : declared_case(std::move(copy), extents);
      test.file = path.string();
      test.name = own;
      test.notices = notices;
      test.reopen = reader_of(path, *test.network);
      tests.push_back(std::move(test));
    } catch (const Error&) {
      tests.push_back(cases::failed_case(path.string(), own));
    }
  }
  return tests;
}

}  // namespace wgops::harness
