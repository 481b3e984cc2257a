#pragma once

#include "cases/case.hpp"
#include "kernels/random_request.hpp"

namespace wgops::test {

/// A graph of about `nodes` nodes whose tensors have about `elements` elements at most. Nothing in it that
/// jumps, such as a comparison, reads a rounded value, so that a right result cannot differ by more than its
/// tolerance.
cases::Case random_graph(Random& random, std::int64_t nodes, std::int64_t elements);

}  // namespace wgops::test
