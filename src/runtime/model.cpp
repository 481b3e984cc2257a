#include <wgops/model.hpp>

#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "graph/network.hpp"
#include "ops/host_operand.hpp"
#include "runtime/call.hpp"

namespace wgops {

struct Model::State {
  State(Device on, Graph graph)
      : device(std::move(on)),
        callee{.model = runtime::load_network(device, graph::Network(std::move(graph)))},
        outputs(callee.network()->output_names()) {
    for (const graph::Input& input : callee.network()->inputs) {
      inputs.push_back(input);
      if (input.on_host) host_inputs.push_back(input.name);
    }
  }

  /// The tensors that stay on the device, in order. The others' values go to `host_values`.
  std::vector<Tensor> sort_inputs(const NamedTensors& given, Attributes& host_values) const {
    for (const auto& [name, tensor] : given) {
      if (std::ranges::count(inputs, name, &Graph::Input::name) > 0) continue;
      std::vector<std::string_view> known(inputs.size());
      std::ranges::transform(inputs, known.begin(), &Graph::Input::name);
      fail("the model has no input '{}'; it has {}", name, fmt::join(known, ", "));
    }
    std::vector<Tensor> tensors;
    for (const graph::Input& input : callee.network()->inputs) {
      const auto found = given.find(input.name);
      if (found == given.end()) {
        if (!input.on_host) fail("input '{}' is missing", input.name);
      } else if (input.on_host) {
        graph::check_host_input(input, found->second.spec());
        HostTensor values(found->second.spec());
        found->second.read(values.data);
        if (!host_values.emplace(input.name, ops::to_attribute(values)).second)
          fail("input '{}' is given twice", input.name);
      } else {
        tensors.push_back(found->second);
      }
    }
    return tensors;
  }

  Device device;
  runtime::Callee callee;
  std::vector<Graph::Input> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> host_inputs;
};

Model::Model(const Device& device, Graph graph, const ModelOptions& /*options*/)
    : state_(std::make_shared<const State>(device, std::move(graph))) {}

const std::vector<Graph::Input>& Model::inputs() const { return state_->inputs; }
const std::vector<std::string>& Model::outputs() const { return state_->outputs; }
const std::vector<std::string>& Model::host_inputs() const { return state_->host_inputs; }

std::vector<Tensor> Model::run(const NamedTensors& inputs, const Attributes& host_values,
                               const CallOptions& options) const {
  Attributes values = host_values;
  const std::vector<Tensor> tensors = state_->sort_inputs(inputs, values);
  return runtime::call(state_->device, state_->callee, tensors, values, options);
}

Prepared Model::prepare(const NamedTensors& inputs, const Attributes& host_values,
                        const CallOptions& options) const {
  Attributes values = host_values;
  const std::vector<Tensor> tensors = state_->sort_inputs(inputs, values);
  return runtime::prepare(state_->device, state_->callee, tensors, values, options,
                          runtime::Shaders::specialised);
}

}  // namespace wgops
