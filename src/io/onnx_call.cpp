#include <wgops/model.hpp>

#include <algorithm>

#include "cases/load.hpp"
#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "graph/plan.hpp"
#include "io/onnx.hpp"
#include "onnx_reader/tensor_file.hpp"
#include "ops/host_operand.hpp"

namespace wgops::io {
namespace {

namespace fs = std::filesystem;
using cases::NamedTensor;

bool has_input(const Graph& graph, const std::string& name) {
  return std::ranges::count(graph.inputs, name, &Graph::Input::name) > 0;
}
bool has_constant(const Graph& graph, const std::string& name) {
  return std::ranges::count(graph.constants, name, &Graph::Constant::name) > 0;
}

/// The graph's name for what the user calls `name`.
std::string graph_name(const Graph& graph, const std::string& name) {
  if (has_input(graph, name) || has_constant(graph, name)) return name;
  if (graph.nodes.size() == 1) {
    const Graph::Node& node = graph.nodes[0];
    const std::optional<std::size_t> position = find_node_input(ops::get_operator(node.op), name);
    if (position && *position < node.inputs.size() && !node.inputs[*position].empty())
      return node.inputs[*position];
  }
  std::vector<std::string_view> known(graph.inputs.size());
  std::ranges::transform(graph.inputs, known.begin(), &Graph::Input::name);
  fail("the model has no input '{}'; it has {}", name, fmt::join(known, ", "));
}

std::string label_of(const graph::Network& network) {
  return std::string(network.nodes.size() == 1 ? network.nodes[0].op->id : cases::kGraphOp);
}

/// The reader of a case's network. The `given` inputs replace their constants.
std::function<graph::Network()> reader_of(const fs::path& path, std::vector<std::string> given = {}) {
  return [path, given = std::move(given)] {
    Graph graph = read_onnx(path);
    std::erase_if(graph.constants, [&](const Graph::Constant& constant) {
      return std::ranges::count(given, constant.name) > 0;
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

cases::Case data_set_case(const Graph& graph, const fs::path& path, const fs::path& folder) {
  // An input that has a constant is numbered only if there are files enough for all.
  std::error_code ignored;
  const bool all_given = fs::exists(folder / fmt::format("input_{}.pb", graph.inputs.size() - 1), ignored);
  std::vector<NamedTensor> tensors;
  for (const Graph::Input& input : graph.inputs) {
    if (all_given || !has_constant(graph, input.name))
      tensors.push_back({input.name, read_tensor_proto(folder / fmt::format("input_{}.pb", tensors.size()))});
  }
  std::vector<std::string> given(tensors.size());
  std::ranges::transform(tensors, given.begin(), &NamedTensor::name);
  cases::Call call = bind_model(graph, std::move(tensors));
  cases::Case test{.request = std::move(call.request),
                   .network = call.network,
                   .reopen = reader_of(path, std::move(given)),
                   .own_inputs = true};
  for (HostTensor& input : call.inputs) test.inputs.push_back(cases::listed(std::move(input)));
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    HostTensor expected = read_tensor_proto(folder / fmt::format("output_{}.pb", i));
    test.request.outputs[i] = expected.spec;
    const DType dtype = expected.spec.dtype;
    test.outputs.push_back({.data = cases::listed(std::move(expected)),
                            .tolerance = is_float(dtype)     ? 1e-7
                                         : is_integer(dtype) ? integer_tolerance(*test.network)
                                                             : 0,
                            .relative_tolerance = is_float(dtype) ? 1e-3 : 0,
                            .allow_nan = true,
                            .by_value = true});
  }
  graph::resolve(*test.network, test.request);
  return test;
}

TensorSpec declared_spec(const graph::Input& input, const Attributes& extents) {
  if (!input.shape) fail("input '{}' has no fixed shape, and no test_data_set_* gives it", input.name);
  TensorSpec spec{input.dtype};
  for (const Dimension& dimension : *input.shape) {
    const auto* symbol = std::get_if<std::string>(&dimension);
    if (symbol != nullptr && !extents.contains(*symbol)) {
      fail("input '{}' has no fixed extent on axis {}: give {}a test_data_set_*", input.name,
           spec.shape.size(), symbol->empty() ? "" : fmt::format("--dim {}=EXTENT or ", *symbol));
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
    if (input.on_host) fail("input '{}' is no constant, and no test_data_set_* gives it", input.name);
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

/// A picture is (H, W, C), and a model usually takes a batch of them.
void add_batch_axis(const graph::Input& input, NamedTensor& given) {
  Shape& shape = given.tensor.spec.shape;
  if (given.is_picture && input.shape && input.shape->size() == shape.size() + 1)
    shape.insert(shape.begin(), 1);
}

}  // namespace

cases::Call bind_model(Graph graph, std::vector<NamedTensor> tensors, const Attributes& values) {
  for (auto given = tensors.begin(); given != tensors.end(); ++given) {
    given->name = graph_name(graph, given->name);
    if (std::ranges::count(tensors.begin(), given, given->name, &NamedTensor::name) > 0)
      fail("input '{}' is given twice", given->name);
    std::erase_if(graph.constants,
                  [&](const Graph::Constant& constant) { return constant.name == given->name; });
    if (!has_input(graph, given->name)) graph.inputs.push_back({given->name, given->tensor.spec.dtype});
  }
  cases::Call call;
  for (const auto& [name, value] : values) {
    (graph.nodes.size() == 1 && !has_input(graph, name) ? graph.nodes[0].attributes
                                                        : call.request.attributes)[name] = value;
  }
  call.network = std::make_shared<const graph::Network>(std::move(graph));
  call.request.op = label_of(*call.network);
  for (const graph::Input& input : call.network->inputs) {
    const auto given = std::ranges::find(tensors, input.name, &NamedTensor::name);
    if (given == tensors.end()) {
      if (!input.on_host) fail("input '{}' is missing", input.name);
    } else if (input.on_host) {
      check_host_input(input, given->tensor.spec);
      if (!call.request.attributes.emplace(input.name, ops::to_attribute(given->tensor)).second)
        fail("input '{}' is given twice", input.name);
    } else {
      add_batch_axis(input, *given);
      call.request.inputs.push_back(given->tensor.spec);
      call.inputs.push_back(std::move(given->tensor));
    }
  }
  call.request.outputs = graph::resolve(*call.network, call.request).outputs;
  return call;
}

std::size_t output_position(const Graph& graph, std::string_view name) {
  auto found = std::ranges::find(graph.outputs, name);
  if (found == graph.outputs.end() && graph.nodes.size() == 1) {
    const Graph::Node& node = graph.nodes[0];
    const std::optional<std::size_t> position = find_output(ops::get_operator(node.op), name);
    if (position && *position < node.outputs.size())
      found = std::ranges::find(graph.outputs, node.outputs[*position]);
  }
  if (found == graph.outputs.end())
    fail("the model has no output '{}'; it has {}", name, fmt::join(graph.outputs, ", "));
  return found - graph.outputs.begin();
}

std::vector<cases::Case> load_onnx_cases(const fs::path& path, const Attributes& extents) {
  const std::vector<fs::path> sets = cases::lower_case(path.filename()) == "model.onnx"
                                         ? data_sets(path.parent_path())
                                         : std::vector<fs::path>();
  std::error_code ignored;
  const fs::path folder = fs::absolute(path, ignored).lexically_normal().parent_path();
  const std::string name = (sets.empty() ? path.stem() : folder.filename()).string();
  Graph graph;
  try {
    graph = read_onnx(path);
  } catch (const Error&) {
    return {{.file = path.string(), .name = name, .error = std::current_exception()}};
  }

  std::vector<cases::Case> tests;
  for (std::size_t i = 0; i < std::max<std::size_t>(sets.size(), 1); ++i) {
    const std::string own = sets.size() > 1 ? fmt::format("{}/{}", name, sets[i].filename().string()) : name;
    try {
      tests.push_back(sets.empty() ? declared_case(graph, extents) : data_set_case(graph, path, sets[i]));
      if (sets.empty()) tests.back().reopen = reader_of(path);
      tests.back().file = path.string();
      tests.back().name = own;
    } catch (const Error&) {
      tests.push_back(cases::failed_case(path.string(), own));
    }
  }
  return tests;
}

}  // namespace wgops::io
