#include "reference/decomposed.hpp"

#include <numeric>

#include "ops/terms.hpp"

namespace wgops::reference {
namespace {

using Ids = std::vector<graph::Id>;

Ids new_tensors(graph::Network& network, std::size_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), network.names.size());
  network.names.resize(network.names.size() + count);
  return ids;
}

/// Gives its outputs. An inner decomposition is taken apart too, so that a sample need not compute all of it.
Ids add_decomposed(graph::Network& network, const Request& request, const Ids& inputs) {
  const ops::Decomposition terms(request, ops::get_primitive(request.op).decompose);
  Ids ids = new_tensors(network, terms.tensors.size());
  std::ranges::copy(inputs, ids.begin());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (terms.tensors[i].bits) network.constants.emplace_back(ids[i], terms.tensors[i].constant());
  }
  for (const ops::Decomposition::Step& step : terms.steps) {
    Ids operands;
    for (const std::size_t input : step.inputs) operands.push_back(ids[input]);
    const std::span results = std::span(ids).subspan(step.first_output, step.request.outputs.size());
    if (is_decomposed(step.op->id)) {
      std::ranges::copy(add_decomposed(network, step.request, operands), results.begin());
    } else {
      network.nodes.push_back({step.op,
                               std::string(step.op->name()),
                               step.request.attributes,
                               operands,
                               {},
                               {results.begin(), results.end()}});
    }
  }
  Ids outputs;
  for (std::size_t i = 0; i < request.outputs.size(); ++i) outputs.push_back(ids[terms.outputs[i].id]);
  return outputs;
}

}  // namespace

graph::Network decomposed(const Request& request) {
  graph::Network network;
  const Ids inputs = new_tensors(network, request.inputs.size());
  for (const graph::Id id : inputs) network.inputs.push_back({{"", request.inputs[id].dtype}, id});
  network.outputs = add_decomposed(network, request, inputs);
  network.drop_unneeded();
  return network;
}

}  // namespace wgops::reference
