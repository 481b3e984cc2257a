#pragma once

#include "harness/sweep_draws.hpp"

namespace wgops::harness {

/// `shape` itself, a scalar, or with some axes broadcast.
Shape draw_broadcast(Random& random, Shape shape);

/// A call of an elementwise operator, or of one that moves data. Throws Unsupported for any other.
Problem draw_memory_bound(std::string_view op, Random& random, double bytes);
/// A chain of a few such operators.
Problem draw_graph(Random& random, double bytes);

}  // namespace wgops::harness
