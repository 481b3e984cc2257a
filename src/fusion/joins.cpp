#include "fusion/joins.hpp"

#include <algorithm>

#include "fusion/operands.hpp"

namespace wgops::fusion {
namespace {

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

Value splice(Lowering& lowering, Value value, std::size_t axis, std::span<const Span> spans) {
  const auto slices = [&](const Value& whole) {
    std::vector<Value> parts;
    parts.reserve(spans.size());
    for (const Span& span : spans) parts.push_back(slice(lowering, whole, axis, span));
    return parts;
  };
  value = aligned(lowering, std::move(value), axis);
  // Storing it costs one pass, where joining its slices in groups would cost two.
  if (affordable_parts(lowering, slices(value)) < spans.size())
    value = aligned(lowering, lowering.keep(value), axis);
  std::int64_t extent = 0;
  for (const Span& span : spans) extent += span.count;
  // A lane would compute a function once for each slice of its result.
  return move_operands(lowering, value, axis, extent, [&](const Value& part) {
    return part.expression.moves_bits() ? std::optional(concat(lowering, slices(part), axis)) : std::nullopt;
  });
}

}  // namespace wgops::fusion
