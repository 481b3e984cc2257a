#pragma once

#include "cases/case.hpp"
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

/// False for a case that docs/limits.md rules out with such bindings: sorts and recurrences cannot be cut up.
bool fits_bindings(const cases::Case& test, std::uint64_t bytes);

}  // namespace wgops::test
