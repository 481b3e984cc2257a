#pragma once

#include <wgops/graph.hpp>

#include <ostream>

namespace wgops::io {

/// For the Python package: the graph as a line of JSON, and after it the constants' bytes.
void stream_graph(const Graph& graph, std::ostream& stream);

}  // namespace wgops::io
