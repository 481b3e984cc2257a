#include "harness/sweep_draws.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace wgops::harness {
namespace {

std::int64_t next_prime(std::int64_t number) {
  for (number = std::max<std::int64_t>(number, 2);; ++number) {
    std::int64_t divisor = 2;
    while (divisor * divisor <= number && number % divisor != 0) ++divisor;
    if (divisor * divisor > number) return number;
  }
}

}  // namespace

std::string spell(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

std::int64_t draw_extent(Random& random, double about) {
  const std::int64_t extent = std::max<std::int64_t>(std::llround(about), 2);
  switch (random.between(0, 3)) {
    case 0:
      return next_prime(extent);
    case 1:
      return extent | 1;
    case 2: {
      const std::int64_t step = extent >= 256 ? 64 : extent >= 16 ? 8 : 2;
      return extent / step * step;
    }
    default:
      return extent;
  }
}

Shape draw_shape(Random& random, std::int64_t rank, double elements) {
  Shape shape(rank);
  std::vector<double> weights(rank);
  const std::int64_t surely_long = random.between(0, rank - 1);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (axis != surely_long && random.chance(0.3)) {
      shape[axis] = random.pick({2, 2, 3, 3, 3, 4, 5, 7});
      elements /= static_cast<double>(shape[axis]);
    } else {
      weights[axis] = 0.3 + random.fraction();
    }
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (weights[axis] > 0) shape[axis] = draw_extent(random, std::pow(elements, weights[axis] / total));
  }
  return shape;
}

}  // namespace wgops::harness
