#include "fusion/joins.hpp"

#include <algorithm>

#include "core/dtype.hpp"
#include "fusion/views.hpp"

namespace wgops::fusion {
namespace {

using kernels::Expression;
using kernels::Leaf;

/// `value` where it lies, from `start` on, and `elsewhere` in the rest of `shape`.
Value inset(Lowering& lowering, Value value, const Ints& start, const Shape& shape, const Value& elsewhere) {
  Leaf guard = make_leaf(Leaf::Kind::guard, DType::boolean, shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    guard.axes[axis] = {.begin = start[axis], .end = start[axis] + value.spec.shape[axis]};
    value = slice(lowering, value, axis, {-start[axis], shape[axis]});
  }
  const Value inside{{DType::boolean, shape}, of_leaf(guard, shape)};
  return apply(lowering, "select", value.spec, {inside, value, elsewhere});
}

Value join(Lowering& lowering, std::span<const Value> parts, std::size_t axis) {
  Shape shape = parts[0].spec.shape;
  for (const Value& part : parts.subspan(1)) shape[axis] += part.spec.shape[axis];
  Ints starts{0};
  for (const Value& part : parts) starts.push_back(starts.back() + part.spec.shape[axis]);
  // The longest part is what the others are set into, since most chunks then select nothing.
  const auto longest =
      std::ranges::max_element(parts, {}, [&](const Value& part) { return part.spec.shape[axis]; }) -
      parts.begin();
  Value joined = slice(lowering, parts[longest], axis, {-starts[longest], shape[axis]});
  Ints start(shape.size(), 0);
  for (std::ptrdiff_t i = 0; i < std::ssize(parts); ++i) {
    start[axis] = starts[i];
    if (i != longest) joined = inset(lowering, parts[i], start, shape, joined);
  }
  return joined;
}

/// How many of the first parts one kernel can read.
std::size_t affordable_parts(const Lowering& lowering, std::span<const Value> parts) {
  std::vector<Leaf> leaves;
  for (std::size_t count = 0; count < parts.size(); ++count) {
    const std::vector<Leaf>& own = parts[count].expression.leaves;
    leaves.insert(leaves.end(), own.begin(), own.end());
    if (count > 0) leaves.push_back({Leaf::Kind::guard});
    if (count > 0 && !lowering.affordable(leaves)) return count;
  }
  return parts.size();
}

bool is_plain(const Value& value) {
  const Leaf* leaf = value.expression.only_leaf();
  return leaf != nullptr && leaf->plain(value.expression.space) && !value.permuted;
}

/// The load of aligned data, with the indices' axes in place of one of its own.
Expression indexed_load(const Value& data, const Value& indices, std::size_t axis) {
  Expression load = data.expression;
  const auto position = static_cast<std::ptrdiff_t>(axis_starts(data)[axis]);
  const Leaf& index = indices.expression.leaves[0];
  Leaf& leaf = load.leaves[0];
  const std::int64_t extent = data.spec.shape[axis];
  leaf.lookup = {index.slot, index.dtype, index.offset, leaf.axes[position].stride, extent, 0, extent};
  auto next = leaf.axes.erase(leaf.axes.begin() + position);
  for (const kernels::Walk& walk : index.axes)
    next = leaf.axes.insert(next, {0, walk.stride, 0, walk.end}) + 1;
  const Shape& space = indices.expression.space;
  load.space.insert(load.space.erase(load.space.begin() + position), space.begin(), space.end());
  return load;
}

/// Each part gives zeros for the indices of the others, so their bits add up to the result.
Value gather_in_parts(Lowering& lowering, const Value& whole) {
  const Leaf& leaf = whole.expression.leaves[0];
  const Ints cuts = lowering.lookup_cuts(leaf);
  const TensorSpec bits{kernels::bits_dtype(whole.expression.element_bytes()), whole.spec.shape};
  Value sum = filled(bits, 0);
  sum.trace = whole.trace;
  for (std::size_t i = 0; i + 1 < cuts.size(); ++i) {
    Leaf part = leaf;
    part.dtype = bits.dtype;
    part.offset += cuts[i] * leaf.lookup->pitch;
    part.lookup->first = cuts[i];
    part.lookup->count = cuts[i + 1] - cuts[i];
    sum = apply(lowering, "or", bits, {sum, {bits, of_leaf(part, whole.expression.space)}});
  }
  sum = lowering.materialize(sum);
  sum.spec.dtype = sum.expression.leaves[0].dtype = sum.expression.steps[0].dtype = whole.spec.dtype;
  return sum;
}

}  // namespace

Value concat(Lowering& lowering, std::vector<Value> parts, std::size_t axis) {
  std::erase_if(parts, [&](const Value& part) { return part.spec.shape[axis] == 0; });
  // Too many parts are joined in groups, and then the groups are: a few passes, however many there are.
  while (parts.size() > 2 && affordable_parts(lowering, parts) < parts.size()) {
    std::vector<Value> groups;
    for (std::span<const Value> rest = parts; !rest.empty();) {
      const std::size_t count =
          std::min(std::max<std::size_t>(affordable_parts(lowering, rest), 2), rest.size());
      groups.push_back(lowering.materialize(join(lowering, rest.first(count), axis)));
      rest = rest.subspan(count);
    }
    parts = std::move(groups);
  }
  return join(lowering, parts, axis);
}

Value surround(Lowering& lowering, const Value& value, const Ints& start, const Shape& shape,
               const Value& filler) {
  if (value.spec.elements() == 0) return broadcast(lowering, filler, shape);
  return value.spec.shape == shape ? value : inset(lowering, value, start, shape, filler);
}

Value gather(Lowering& lowering, const Value& data, const Value& indices, std::size_t axis,
             const TensorSpec& result) {
  const std::int64_t extent = data.spec.shape[axis];
  if (extent == 0) return filled(result, 0);
  if (const Leaf* same = indices.expression.only_leaf();
      same != nullptr && same->kind == Leaf::Kind::constant) {
    const std::int64_t index = same->dtype == DType::int32 ? static_cast<std::int32_t>(same->bits)
                                                           : static_cast<std::int64_t>(same->bits);
    if (index < -extent || index >= extent) return filled(result, 0);
    const Span repeated{index < 0 ? index + extent : index, kernels::volume(indices.spec.shape), 0};
    return reshape(slice(lowering, data, axis, repeated), result.shape);
  }
  const Value listed = is_plain(indices) ? indices : lowering.materialize(indices);
  lowering.run_producers(listed.expression);
  const auto gather_from = [&](const Value& source) {
    const Value rows = aligned(lowering, source, axis);
    return Value{result, indexed_load(rows, listed, axis), false, lowering.join(rows.trace, listed.trace)};
  };
  const auto in_one_part = [&](const Value& value) {
    return lowering.lookup_cuts(value.expression.leaves[0]).size() == 2;
  };
  if (is_plain(data)) {
    if (Value direct = gather_from(data); in_one_part(direct)) return direct;
  }
  const Value whole = gather_from(lowering.materialize(data));
  return in_one_part(whole) ? whole : gather_in_parts(lowering, whole);
}

}  // namespace wgops::fusion
