#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "kernels/random_request.hpp"
#include "kernels/random_sums.hpp"

namespace wgops::test {

/// A random request in the making.
struct Draw {
  Random& random;
  std::int64_t elements;
  Request request;
  DType real = random.pick({DType::float32, DType::float32, DType::float16, DType::float16, DType::bfloat16});

  bool coin() const { return random.one_in(2); }
  std::int64_t bit() const { return random.between(0, 1); }
  std::int64_t few(std::int64_t most) const { return random.between(1, most); }
  /// An extent that keeps a tensor near `elements`, given the product of its others.
  std::int64_t rest(std::int64_t others) const { return random_extent(random, elements / others); }
  Shape shape(std::int64_t rank) const { return random_filled_shape(random, rank, elements); }
  DType index() const { return random.pick({DType::int32, DType::int64}); }
  DType byte() const { return random.pick({DType::uint8, DType::int8}); }
  DType number() const { return random.pick({real, real, DType::int32, DType::int64, DType::uint8}); }

  /// Appends an input. One that is not `given` is left out.
  void add(DType dtype, const Shape& extents, bool given = true) {
    request.inputs.push_back({dtype, given ? extents : Shape{0}});
  }
  void add(const Shape& extents, bool given = true) { add(real, extents, given); }

  void set(const Attributes& attributes) {
    for (const auto& [name, value] : attributes) request.attributes[name] = value;
  }
  /// Takes the operands and attributes of a random request of another operator.
  void start_as(std::string_view op) {
    Request other;
    do {
      other = random_sum_request(op, random, elements);
    } while (other.inputs[0].dtype != real || other.inputs[0].elements() == 0);
    request.inputs = other.inputs;
    request.attributes = other.attributes;
  }
};

/// By the operators' names.
using Draws = std::map<std::string_view, std::function<void(Draw&)>>;

Draws quantized_draws();
Draws sequence_draws();
Draws selecting_draws();
Draws fused_draws();

}  // namespace wgops::test
