#pragma once

#include "kernels/random_request.hpp"
#include "ops/operator.hpp"

/// Random requests of the operators whose operands depend on one another too much to start from any tensor.
/// Most of them decompose into others.
namespace wgops::test {

bool has_own_draw(std::string_view op);

/// A valid request of such an operator, whose tensors have about `elements` elements at most.
Request random_own_request(std::string_view op, Random& random, std::int64_t elements);

/// Those that can be called outside a model.
const std::vector<const ops::Operator*>& callable_operators();

}  // namespace wgops::test
