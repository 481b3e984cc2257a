#pragma once

#include "graph/network.hpp"

namespace wgops::reference {

/// The calls of an operator that decomposes, as a network. It takes the request's inputs and no attributes.
graph::Network decomposed(const Request& request);
/// Whether an operator's reference is that of the operators that it decomposes into.
bool is_decomposed(std::string_view op);

}  // namespace wgops::reference
