#pragma once

#include "graph/network.hpp"
#include "reference/reference.hpp"

/// A graph node by node, each result rounded to its dtype. Requests are as `graph::resolve` takes them.
namespace wgops::reference {

std::vector<HostTensor> evaluate(const graph::Network& network, const Request& request,
                                 std::span<const HostTensor> inputs);

/// As for an operator. The accuracy is found by trial: every result that may be inexact is moved by as much
/// as its operator and its dtype allow, and the graph is computed again. Without `trials` it says nothing.
std::vector<Result> estimate(const graph::Network& network, const Request& request,
                             std::span<const Source> inputs, std::span<const Indices> samples = {},
                             bool trials = true);

/// `Cost::element` grows with the number of paths through the graph, so only shallow ones can be sampled.
Cost cost(const graph::Network& network, const Request& request);
/// Whether any of its operators has.
bool has_sums(const graph::Network& network);

}  // namespace wgops::reference
