#include "fusion/views.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/permute/crossing.hpp"

namespace wgops::fusion {
namespace {

bool try_to_align(Value& value, std::optional<std::size_t> single) {
  kernels::Expression& expression = value.expression;
  const Shape& shape = value.spec.shape;
  expression.simplify();
  if (!expression.refine(shape)) return false;
  if (kernels::volume(shape) == 1) {
    expression.space.clear();
    for (kernels::Leaf& leaf : expression.leaves) leaf.axes.clear();
  }
  // Room for the unit axes, and for those that a broadcast will add.
  expression.space.reserve(2 * shape.size());
  for (kernels::Leaf& leaf : expression.leaves) leaf.axes.reserve(2 * shape.size());
  std::size_t next = 0;
  for (const std::int64_t extent : shape) {
    if (extent == 1) expression.insert_axis(next++, 1);
    for (std::int64_t covered = 1; covered < extent;) covered *= expression.space[next++];
  }
  const std::vector<std::size_t> starts = axis_starts(value);
  return !single || starts[*single + 1] - starts[*single] == 1;
}

}  // namespace

Value aligned(Lowering& lowering, Value value, std::optional<std::size_t> single) {
  if (try_to_align(value, single)) return value;
  value = lowering.materialize(value);
  try_to_align(value, single);
  return value;
}

std::vector<std::size_t> axis_starts(const Value& value) {
  std::vector<std::size_t> starts;
  starts.reserve(value.spec.shape.size() + 1);
  starts.push_back(0);
  for (const std::int64_t extent : value.spec.shape) {
    std::size_t next = starts.back();
    for (std::int64_t covered = value.expression.space[next++]; covered < extent;)
      covered *= value.expression.space[next++];
    starts.push_back(next);
  }
  return starts;
}

std::vector<std::size_t> leading_order(const Lowering& lowering, const kernels::Expression& expression) {
  using kernels::Leaf;
  const auto weight = [&](const Leaf& leaf) {
    const auto follows = [](const kernels::Walk& walk) { return walk.stride != 0 || walk.end == 1; };
    const bool whole = leaf.plain(expression.space) && std::ranges::all_of(leaf.axes, follows);
    return std::tuple(whole, lowering.producer_of(leaf) != nullptr, leaf.footprint());
  };
  const Leaf& leading = *std::ranges::max_element(expression.leaves, {}, weight);
  if (std::get<0>(weight(leading))) return memory_order(leading);
  std::vector<std::size_t> order(expression.space.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

kernels::View strided(Lowering& lowering, const Value& value) {
  const std::size_t rank = value.spec.shape.size();
  Value result = value;
  const auto has_strides = [&] { return try_to_align(result, {}) && result.expression.space.size() == rank; };
  // A producer can write any order, but it is best at its own.
  if (has_strides()) result = lowering.keep(value);
  if (!has_strides()) result = aligned(lowering, lowering.materialize(value));
  return result.expression.leaves[0].view();
}

Value reshape(Value value, const Shape& shape) {
  value.spec.shape = shape;
  return value;
}

Value broadcast(Lowering& lowering, Value value, const Shape& shape) {
  if (kernels::volume(shape) == kernels::volume(value.spec.shape)) return reshape(std::move(value), shape);
  Shape own = value.spec.shape;
  own.insert(own.begin(), shape.size() - own.size(), 1);
  Ints repeats = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) repeats[axis] /= own[axis];
  return tile(lowering, reshape(std::move(value), own), repeats);
}

Value tile(Lowering& lowering, Value value, const Ints& repeats) {
  Value result = aligned(lowering, std::move(value));
  const std::vector<std::size_t> starts = axis_starts(result);
  for (std::size_t axis = repeats.size(); axis-- > 0;) {
    result.expression.insert_axis(starts[axis], repeats[axis]);
    result.spec.shape[axis] *= repeats[axis];
  }
  return result;
}

Value transpose(Lowering& lowering, Value value, const Ints& perm) {
  Value result = aligned(lowering, std::move(value));
  const Shape shape = result.spec.shape;
  const std::vector<std::size_t> starts = axis_starts(result);
  std::vector<std::size_t> order;
  order.reserve(starts.back());
  for (std::size_t axis = 0; axis < perm.size(); ++axis) {
    for (std::size_t own = starts[perm[axis]]; own < starts[perm[axis] + 1]; ++own) order.push_back(own);
    result.spec.shape[axis] = shape[perm[axis]];
  }
  result.expression.reorder(order);
  result.permuted = true;
  return result;
}

Value slice(Lowering& lowering, const Value& value, std::size_t axis, const Span& span) {
  if (span.start == 0 && span.step == 1 && span.count == value.spec.shape[axis]) return value;
  Value result = aligned(lowering, value, axis);
  result.expression.slice(axis_starts(result)[axis], span.start, span.count == 1 ? 1 : span.step, span.count);
  result.spec.shape[axis] = span.count;
  return result;
}

}  // namespace wgops::fusion
