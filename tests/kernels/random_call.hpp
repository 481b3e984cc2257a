#pragma once

#include "cases/case.hpp"
#include "kernels/random_request.hpp"

namespace wgops::test {

/// A valid call of an operator, on values from the ends of its dtypes' ranges. With `constants` it is a graph
/// of one node, whose small operands after the first are constants, held to the operator's own tolerance.
cases::Case random_call(std::string_view op, Random& random, std::int64_t elements, bool constants);

/// Such a graph, in which operands are read through strides of zero or negative ones.
cases::Case random_call_on_views(std::string_view op, Random& random, std::int64_t elements);

}  // namespace wgops::test
