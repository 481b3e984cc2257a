#include <wgops/model.hpp>

#include <algorithm>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/needed.hpp"
#include "core/shape.hpp"
#include "graph/index_check.hpp"
#include "graph/network.hpp"
#include "ops/host_operand.hpp"
#include "runtime/call.hpp"
#include "runtime/context.hpp"
#include "runtime/transfer.hpp"

namespace wgops {
namespace {

bool suits_declaration(const Graph::Constant& constant, const Graph::Input& input) {
  const auto suits = [](const Dimension& dimension, std::int64_t extent) {
    return std::holds_alternative<std::string>(dimension) || std::get<std::int64_t>(dimension) == extent;
  };
  const std::uint64_t bytes =
      with_context(fmt::format("constant '{}'", constant.name), [&] { return constant.spec.bytes(); });
  return (constant.remote || constant.data.size() == bytes) && constant.spec.dtype == input.dtype &&
         (!input.shape || std::ranges::equal(*input.shape, constant.spec.shape, suits));
}

/// Takes out the constants that are defaults of inputs. One that its input could not be stays a constant.
std::unordered_map<std::string, HostTensor> take_defaults(Graph& graph) {
  std::unordered_map<std::string, HostTensor> defaults;
  if (graph.inputs.size() > ops::kMaxOperands) return defaults;
  std::unordered_map<std::string_view, const Graph::Input*> inputs;
  for (const Graph::Input& input : graph.inputs) inputs.emplace(input.name, &input);
  std::vector<Graph::Constant> rest;
  for (Graph::Constant& constant : graph.constants) {
    const auto input = inputs.extract(constant.name);
    if (input.empty() || !suits_declaration(constant, *input.mapped())) {
      rest.push_back(std::move(constant));
      continue;
    }
    HostTensor& tensor = defaults[constant.name];
    tensor.spec = std::move(constant.spec);
    tensor.data = std::move(constant.data);
    tensor.remote = std::move(constant.remote);
  }
  graph.constants = std::move(rest);
  return defaults;
}

/// With the shape of a scalar kept, which a list would lose.
Attribute host_value(const HostTensor& tensor) {
  Attribute list = ops::to_attribute(tensor);
  if (!tensor.spec.shape.empty()) return list;
  if (const auto* wholes = std::get_if<Ints>(&list)) return wholes->front();
  if (const auto* reals = std::get_if<Floats>(&list)) return reals->front();
  return list;
}

void drop_accuracy_levels(Graph& graph) {
  for (Graph::Node& node : graph.nodes) {
    node.attributes.erase("accuracy_level");
    for (Graph::Subgraph& body : node.graph_attributes) {
      if (!body.graph) continue;
      Graph own = *body.graph;
      drop_accuracy_levels(own);
      body.graph = std::make_shared<const Graph>(std::move(own));
    }
  }
}

}  // namespace

struct Model::State {
  State(Device on, Graph graph, const ModelOptions& options) : device(std::move(on)) {
    select_outputs(graph, options.outputs);
    info = describe(graph);
    outputs = graph.outputs;
    std::unordered_map<std::string, HostTensor> defaults = take_defaults(graph);
    const NameSet needed = needed_tensors(graph);
    std::erase_if(graph.inputs, [&](const Graph::Input& input) {
      const bool ignored =
          !needed.contains(input.name) && (!options.outputs.empty() || defaults.contains(input.name));
      if (ignored) accepted.insert(input.name);
      return ignored;
    });

    if (!options.reduced_precision) drop_accuracy_levels(graph);
    graph::Network network(std::move(graph));
    for (const graph::Input& input : network.inputs) {
      accepted.insert(input.name);
      if (const auto usual = defaults.extract(input.name)) {
        keep_default(input, usual.mapped());
      } else {
        inputs.push_back(input);
        if (input.on_host) host_inputs.push_back(input.name);
      }
    }
    if (options.check_indices) index_check = std::make_shared<const graph::IndexCheck>(network);
    callee.model =
        runtime::load_network(device, std::move(network), options.on_progress, options.max_loop_trips);
  }

  void keep_default(const graph::Input& input, const HostTensor& tensor) {
    if (input.on_host) {
      graph::check_host_input(input, tensor.spec);
      host_defaults.emplace(input.name, host_value(tensor));
    } else {
      device_defaults.emplace(input.name, runtime::upload(device, tensor));
    }
  }

  /// The tensors that stay on the device, in order. The others' values go to `host_values`.
  std::vector<Tensor> sort_inputs(const NamedTensors& given, Attributes& host_values) const {
    for (const auto& [name, tensor] : given) {
      if (accepted.contains(name)) continue;
      std::vector<std::string_view> known(inputs.size());
      std::ranges::transform(inputs, known.begin(), &Graph::Input::name);
      fail("the model has no input '{}'; it has {}", name, fmt::join(known, ", "));
    }
    std::vector<Tensor> tensors;
    for (const graph::Input& input : callee.network()->inputs) {
      const auto found = given.find(input.name);
      if (!input.on_host) {
        if (found == given.end() && !device_defaults.contains(input.name))
          fail("input '{}' is missing", input.name);
        tensors.push_back(found != given.end() ? found->second : device_defaults.at(input.name));
      } else if (found != given.end()) {
        graph::check_host_input(input, found->second.spec());
        HostTensor values(found->second.spec());
        found->second.read(values.data);
        if (!host_values.emplace(input.name, host_value(values)).second)
          fail("input '{}' is given twice", input.name);
      }
    }
    host_values.insert(host_defaults.begin(), host_defaults.end());
    return tensors;
  }

  /// The caller's options, with room for the outputs that the check adds.
  CallOptions with_check_outputs(CallOptions options) const {
    if (options.outputs.empty()) return options;
    if (options.outputs.size() != outputs.size())
      fail("got {} outputs, but the model has {}", options.outputs.size(), outputs);
    for (const TensorSpec& spec : index_check->outputs()) options.outputs.push_back(device.empty(spec));
    return options;
  }

  /// The model's own outputs, each of which looks at the check's before it is read.
  std::vector<Tensor> checked(std::vector<Tensor> results) const {
    const auto own_end = results.begin() + std::ssize(outputs);
    const auto check = [reader = index_check, added = std::vector(own_end, results.end())] {
      Ints values;
      for (const Tensor& tensor : added)
        std::ranges::copy(tensor.download<std::int64_t>(), std::back_inserter(values));
      if (const std::optional<std::string> fault = reader->first_fault(values)) fail("{}", *fault);
    };
    results.erase(own_end, results.end());
    for (Tensor& result : results) {
      runtime::TensorState state = runtime::Access::state(result);
      state.check = check;
      result = runtime::Access::tensor(std::move(state));
    }
    return results;
  }

  Device device;
  runtime::Callee callee;
  ModelInfo info;
  std::vector<Graph::Input> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> host_inputs;
  NameSet accepted;  ///< every input that a run may be given, needed or not
  NamedTensors device_defaults;
  Attributes host_defaults;
  std::shared_ptr<const graph::IndexCheck> index_check;
};

Model::Model(const Device& device, Graph graph, const ModelOptions& options)
    : state_(std::make_shared<const State>(device, std::move(graph), options)) {}

const runtime::Callee& runtime::Access::callee(const Model& model) { return model.state_->callee; }

std::vector<Tensor> runtime::Access::sort_inputs(const Model& model, const NamedTensors& inputs,
                                                 Attributes& host_values) {
  return model.state_->sort_inputs(inputs, host_values);
}

const ModelInfo& Model::info() const { return state_->info; }
const std::vector<Graph::Input>& Model::inputs() const { return state_->inputs; }
const std::vector<std::string>& Model::outputs() const { return state_->outputs; }
const std::vector<std::string>& Model::host_inputs() const { return state_->host_inputs; }

std::vector<Tensor> Model::run(const NamedTensors& inputs, const Attributes& host_values,
                               const CallOptions& options) const {
  const State& model = *state_;
  Attributes values = host_values;
  const std::vector<Tensor> tensors = model.sort_inputs(inputs, values);
  if (!model.index_check) return runtime::call(model.device, model.callee, tensors, values, options);
  return model.checked(
      runtime::call(model.device, model.callee, tensors, values, model.with_check_outputs(options)));
}

Prepared Model::prepare(const NamedTensors& inputs, const Attributes& host_values,
                        const CallOptions& options) const {
  const State& model = *state_;
  Attributes values = host_values;
  const std::vector<Tensor> tensors = model.sort_inputs(inputs, values);
  Prepared prepared = runtime::prepare(model.device, model.callee, tensors, values,
                                       model.index_check ? model.with_check_outputs(options) : options,
                                       runtime::Shaders::specialised);
  if (!model.index_check) return prepared;
  runtime::BoundCall call = runtime::Access::call(prepared);
  call.outputs = model.checked(std::move(call.outputs));
  return runtime::Access::prepared(std::move(call));
}

}  // namespace wgops
