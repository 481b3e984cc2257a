#pragma once

#include <wgops/plan.hpp>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <random>
#include <string_view>

namespace wgops::test {

/// The standard distributions differ between libraries, so seeds would not carry over. This uses none.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  /// Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[between(0, std::ssize(items) - 1)];
  }
  /// 0 to `count` - 1 in a random order.
  Ints order(std::int64_t count);

 private:
  std::mt19937_64 engine_;
};

/// An environment variable's number.
std::int64_t setting(const char* name, std::int64_t fallback);

DType random_dtype(Random& random);
Shape random_shape(Random& random, std::int64_t rank, std::int64_t elements);

/// With over half that many elements.
Shape random_filled_shape(Random& random, std::int64_t rank, std::int64_t elements);

bool is_one_of(std::string_view op, std::initializer_list<std::string_view> names);

/// A valid request of any operator with `x` as its first input, or for a Where its second. Nothing if `x`
/// does not suit it. That is decided here, so that an operator which refuses too much fails its test.
std::optional<Request> random_request_on(std::string_view op, const TensorSpec& x, Random& random,
                                         std::int64_t elements);

/// A valid request of Transpose, Tile, Where, BiasAdd or Resize, whose tensors have about `elements` elements
/// at most.
Request random_request(std::string_view op, Random& random, std::int64_t elements);

}  // namespace wgops::test
