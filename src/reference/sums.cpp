#include "reference/sums.hpp"

#include <algorithm>

#include "core/shape.hpp"

namespace wgops::reference {

Numbers::Numbers(const Request& request, std::span<const Source> inputs, std::size_t position) {
  if (!ops::is_given(request, position)) return;
  dtype_ = request.inputs[position].dtype;
  source_ = &inputs[position];
  halves_ = half_values(dtype_);
  const auto* cycle = source_->target<Cycle>();
  if (cycle == nullptr || (halves_ == nullptr && dtype_ != DType::float32)) return;
  data_ = cycle->list->data.data();
  count_ = static_cast<std::int64_t>(cycle->count);
}

Estimate rounded(DType dtype, double value, double error) {
  if (is_float(dtype)) return {encode(dtype, value), error};
  return {encode(dtype, std::trunc(value)), std::ceil(error)};
}

Estimate wrapped(DType dtype, __int128 value) {
  return {static_cast<std::uint64_t>(value) & ~std::uint64_t{0} >> (64 - 8 * dtype_size(dtype))};
}

Estimate root_of_powers(DType dtype, const Sum& powers, double p) {
  const double norm = std::pow(powers.value(), 1 / p);
  const double own = p == 1 || p == 2 ? 8 * kRounding : 2 * exponential_error(std::log(powers.value()));
  return rounded(dtype, norm, norm * (powers.error() / powers.value() / p + own));
}

Axes::Axes(const Shape& shape, const std::vector<bool>& chosen, bool wanted) {
  const Ints strides = dense_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (chosen[axis] != wanted || shape[axis] == 1) continue;
    count_ *= shape[axis];
    if (!axes_.empty() && axes_.back().stride == shape[axis] * strides[axis]) {
      axes_.back() = {axes_.back().extent * shape[axis], strides[axis]};
    } else {
      axes_.push_back({shape[axis], strides[axis]});
    }
  }
  if (axes_.empty()) axes_.push_back({1, 1});
}

std::int64_t Axes::offset(std::uint64_t number) const {
  std::int64_t sum = 0;
  for (std::size_t axis = axes_.size(); axis-- > 0; number /= axes_[axis].extent)
    sum += static_cast<std::int64_t>(number % axes_[axis].extent) * axes_[axis].stride;
  return sum;
}

std::int64_t Axes::number(std::uint64_t index) const {
  std::int64_t sum = 0;
  for (const auto& [extent, stride] : axes_)
    sum = sum * extent + static_cast<std::int64_t>(index / stride % extent);
  return sum;
}

Rows rows_along(const Shape& shape, std::size_t first, std::size_t end) {
  std::vector<bool> reduced(shape.size());
  for (std::size_t axis = first; axis < end; ++axis) reduced[axis] = true;
  return {shape, reduced};
}

Exponentials exponentials(const Numbers& x, const Rows& rows, std::uint64_t row) {
  Exponentials result;
  rows.for_each_in(row, [&](std::int64_t i) {
    if (x[i] > result.largest || std::isnan(x[i])) result.largest = x[i];
  });
  Sum sum;
  double error = 0;
  rows.for_each_in(row, [&](std::int64_t i) {
    const double term = std::exp(x[i] - result.largest);
    sum.add(term);
    error += term * exponential_error(x[i] - result.largest);
  });
  result.sum = sum.value();
  result.error = (error + sum.error()) / sum.value();
  return result;
}

}  // namespace wgops::reference
