#pragma once

#include <wgops/graph.hpp>

#include "cases/read_tensor.hpp"
#include "core/json.hpp"

namespace wgops::cases {

/// The graph of a case, whose own inputs and outputs are the graph's, in order of name.
Graph read_graph(const Json& entry, TensorReader& tensors);

}  // namespace wgops::cases
