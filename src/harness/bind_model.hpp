#pragma once

#include <wgops/graph.hpp>

#include <string>
#include <vector>

#include "cases/operands.hpp"

namespace wgops::harness {

/// The call that a graph makes on `tensors`. They go by the graph's names or, if it has one node, by the
/// operator's. A tensor replaces a constant of its name. `values` give inputs that the host reads, and such a
/// node's attributes.
cases::Call bind_model(Graph graph, std::vector<cases::NamedTensor> tensors, const Attributes& values = {});

/// `Request::op` for a network: its operator if it has one node.
std::string label_of(const graph::Network& network);

}  // namespace wgops::harness
