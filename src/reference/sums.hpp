#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <unordered_map>
#include <vector>

#include "core/dtype.hpp"
#include "reference/convert.hpp"
#include "reference/operator.hpp"

/// What the operators with long sums share.
namespace wgops::reference {

/// The most that rounding to float32 changes a number, as a share of it.
inline constexpr double kRounding = 0x1p-24;

/// An input's elements as numbers. An optional input that is left out is all zeros.
class Numbers {
 public:
  Numbers(const Request& request, std::span<const Source> inputs, std::size_t position);

  double operator[](std::int64_t index) const {
    if (data_ == nullptr) return source_ != nullptr ? decode(dtype_, (*source_)(index)) : 0;
    if (index >= count_) index %= count_;
    if (halves_ != nullptr) return halves_[load<std::uint16_t>(index)];
    return load<float>(index);
  }
  __int128 whole(std::int64_t index) const {
    return source_ != nullptr ? whole_value(dtype_, (*source_)(index)) : 0;
  }
  bool given() const { return source_ != nullptr; }

 private:
  template <class T>
  T load(std::int64_t index) const {
    T element;
    std::memcpy(&element, data_ + index * sizeof(T), sizeof(T));
    return element;
  }

  DType dtype_ = DType::float32;
  const Source* source_ = nullptr;
  const std::byte* data_ = nullptr;  ///< of floats that are in memory
  std::int64_t count_ = 0;
  const double* halves_ = nullptr;
};

/// A sum, and what adding it up in float32 may lose.
class Sum {
 public:
  void add(double term) {
    value_ += term;
    magnitudes_ += std::abs(term);
    if (std::abs(value_) > peak_) peak_ = std::abs(value_);
    ++count_;
  }

  double value() const { return value_; }
  /// A few roundings of every term, and a random walk of one rounding of the running total for each. The
  /// worst case, in which all roundings go one way, would pass a long sum that lacks whole terms.
  double error() const {
    const double walk = std::min(std::sqrt(count_), kLongestWalk);
    return kRounding * (4 * magnitudes_ * walk / std::sqrt(std::max(count_, 1.0)) + 2 * walk * peak_);
  }

 private:
  /// A sum of more terms than the square of this is added up in parts, whose errors mostly cancel.
  static constexpr double kLongestWalk = 256;

  double value_ = 0;
  double magnitudes_ = 0;
  double peak_ = 0;
  double count_ = 0;
};

/// The relative error of exp(x): WGSL's own bound, the rounding of x, and both again for a rescaling.
inline double exponential_error(double x) {
  return std::isfinite(x) ? kRounding * (16 + 8 * std::abs(x)) : 0;
}
/// WGSL's bound for a logarithm with this result.
inline double logarithm_error(double y) { return kRounding * (8 + 6 * std::abs(y)); }

/// An element of `dtype`. An integer drops the fraction, so that any error may become a whole level.
Estimate rounded(DType dtype, double value, double error);
/// The low bits of an integer.
Estimate wrapped(DType dtype, __int128 value);
/// The p-norm of the elements whose `powers` were summed.
Estimate root_of_powers(DType dtype, const Sum& powers, double p);

/// Some of a dense tensor's axes, as the offsets of the elements that they span.
class Axes {
 public:
  /// Those for which `chosen[axis] == wanted`.
  Axes(const Shape& shape, const std::vector<bool>& chosen, bool wanted);

  std::int64_t count() const { return count_; }
  /// Of the element with this row-major number.
  std::int64_t offset(std::uint64_t number) const;
  /// The row-major number, on these axes alone, of the tensor's element `index`.
  std::int64_t number(std::uint64_t index) const;
  /// How many neighbours in the tensor differ only on these axes.
  std::int64_t run() const { return axes_.back().stride == 1 ? axes_.back().extent : 1; }

  /// Calls `visit` with `base` plus each offset, in order.
  template <class Visit>
  void for_each(std::int64_t base, const Visit& visit, std::size_t axis = 0) const {
    const auto [extent, stride] = axes_[axis];
    if (axis + 1 == axes_.size()) {
      for (std::int64_t i = 0; i < extent; ++i) visit(base + i * stride);
    } else {
      for (std::int64_t i = 0; i < extent; ++i) for_each(base + i * stride, visit, axis + 1);
    }
  }

 private:
  struct Axis {
    std::int64_t extent;
    std::int64_t stride;
  };
  std::vector<Axis> axes_;  ///< never empty
  std::int64_t count_ = 1;
};

/// A tensor as rows, each of which is reduced.
struct Rows {
  Rows(const Shape& shape, const std::vector<bool>& reduced)
      : kept(shape, reduced, false), along(shape, reduced, true) {}

  template <class Visit>
  void for_each_in(std::uint64_t row, const Visit& visit) const {
    along.for_each(kept.offset(row), visit);
  }

  Axes kept;
  Axes along;
};

/// The rows along the axes from `first` up to `end`.
Rows rows_along(const Shape& shape, std::size_t first, std::size_t end);

/// A function of a row's number that computes each row once.
template <class Compute>
auto once_a_row(const Compute& compute) {
  using Value = std::invoke_result_t<Compute, std::uint64_t>;
  return [compute, known = std::make_shared<std::unordered_map<std::uint64_t, Value>>()](
             std::uint64_t row) -> const Value& {
    const auto found = known->find(row);
    return found != known->end() ? found->second : known->emplace(row, compute(row)).first->second;
  };
}

/// The largest of a row, and the sum of exp(x - largest) with its relative error.
struct Exponentials {
  double largest = -HUGE_VAL;
  double sum = 0;
  double error = 0;
};

Exponentials exponentials(const Numbers& x, const Rows& rows, std::uint64_t row);
/// In terms of a sum.
inline constexpr double kExponentialCost = 6;

}  // namespace wgops::reference
