#pragma once

#include <wgops/plan.hpp>

#include <string>
#include <string_view>

#include "graph/network.hpp"
#include "harness/random.hpp"

/// What the generators of a sweep share.
namespace wgops::harness {

/// A request, and what its name should say after the dtype and the shape.
struct Problem {
  Request request;
  std::string detail;
  std::shared_ptr<const graph::Network> network = {};
};

/// Draws a problem. One that memory bounds moves roughly `bytes`.
using Generator = Problem (*)(Random& random, double bytes);

/// For an operator with long sums. Null if it has none.
Generator generator_of_sums(std::string_view op);

/// "2x3".
std::string spell(const Shape& shape);
/// Near `about`: a prime, an odd number, a round one, or any.
std::int64_t draw_extent(Random& random, double about);
/// About `elements` in all. Some axes are very short, and the others share the rest unevenly.
Shape draw_shape(Random& random, std::int64_t rank, double elements);
inline double size_of(DType dtype) { return static_cast<double>(dtype_size(dtype)); }

}  // namespace wgops::harness
