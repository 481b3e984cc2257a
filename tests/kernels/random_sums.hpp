#pragma once

#include "kernels/random_request.hpp"

/// Random requests of the operators with long sums: products, reductions, windows and attention.
namespace wgops::test {

/// From 1 to `most`: small, round, next to a round one, or any.
std::int64_t random_extent(Random& random, std::int64_t most);

/// As `random_request_on`, for such an operator.
std::optional<Request> random_sum_request_on(std::string_view op, const TensorSpec& x, Random& random,
                                             std::int64_t elements);

/// A valid request, whose first input has about `elements` elements at most.
Request random_sum_request(std::string_view op, Random& random, std::int64_t elements);

}  // namespace wgops::test
