#pragma once

#include "graph/network.hpp"
#include "reference/reference.hpp"

/// A graph node by node, each result rounded to its dtype. Requests are as `graph::resolve` takes them.
namespace wgops::reference {

std::vector<HostTensor> evaluate(const graph::Network& network, const Request& request,
                                 std::span<const HostTensor> inputs);

/// As `sample` for an operator.
HostTensor sample(const graph::Network& network, const Request& request, std::span<const Source> inputs,
                  std::span<const std::uint64_t> indices, std::size_t output);

/// How far a right result may stray at one output. It is found by trial: every result that may be inexact is
/// moved by as much as its operator and its dtype allow, and the output is sampled.
Accuracy accuracy(const graph::Network& network, const Request& request, std::span<const Source> inputs,
                  std::size_t output);

}  // namespace wgops::reference
