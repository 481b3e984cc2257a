#include "reference/decomposed.hpp"

#include "ops/terms.hpp"

namespace wgops::reference {

graph::Network decomposed(const Request& request) {
  const ops::Operator& op = ops::get_primitive(request.op);
  const ops::Decomposition terms(request, op.decompose);
  graph::Network network;
  network.names.resize(terms.tensors.size());
  for (graph::Id id = 0; id < terms.tensors.size(); ++id) {
    const ops::Decomposition::Tensor& tensor = terms.tensors[id];
    if (id < request.inputs.size()) network.inputs.push_back({{"", tensor.spec.dtype}, id});
    if (tensor.bits) network.constants.emplace_back(id, tensor.constant());
  }
  for (const ops::Decomposition::Step& step : terms.steps) {
    graph::Node& node = network.nodes.emplace_back(
        graph::Node{step.op, std::string(step.op->name()), step.request.attributes, step.inputs});
    while (node.outputs.size() < step.request.outputs.size())
      node.outputs.push_back(step.first_output + node.outputs.size());
  }
  for (std::size_t i = 0; i < request.outputs.size(); ++i) network.outputs.push_back(terms.outputs[i].id);
  network.drop_unneeded();
  return network;
}

}  // namespace wgops::reference
