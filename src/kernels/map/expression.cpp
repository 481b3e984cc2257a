#include "kernels/map/expression.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

using Kind = Leaf::Kind;

ByteRange window_reach(std::int64_t offset, DType dtype, const std::vector<Walk>& axes,
                       std::int64_t Walk::* stride) {
  ByteRange range{offset, offset + static_cast<std::int64_t>(dtype_size(dtype))};
  for (const Walk& walk : axes) {
    const std::int64_t first = walk.begin * walk.*stride;
    const std::int64_t last = (walk.end - 1) * walk.*stride;
    range.begin += std::min(first, last);
    range.end += std::max(first, last);
  }
  return range;
}

/// A leaf whose window is empty, or a guard whose window is everything, is a constant.
Leaf settled(Leaf leaf, const Shape& space) {
  const bool empty = std::ranges::any_of(leaf.axes, [](const Walk& walk) { return walk.begin >= walk.end; });
  if (!empty && (leaf.kind != Kind::guard || leaf.windowed(space))) return leaf;
  Leaf constant = make_leaf(Kind::constant, leaf.dtype, space);
  constant.bits = empty ? 0 : 1;
  return constant;
}

template <class T>
std::size_t intern(std::vector<T>& all, T item) {
  const std::size_t position = std::ranges::find(all, item) - all.begin();
  if (position == all.size()) all.push_back(std::move(item));
  return position;
}

/// Copies what one step needs into another expression, each step and leaf once, taking constant selections.
class StepCopier {
 public:
  StepCopier(const Expression& from, Expression& to) : from_(from), to_(to), copies_(from.steps.size()) {}

  std::size_t copy(std::size_t number) {
    if (!copies_[number]) copies_[number] = make_copy(from_.steps[number]);
    return *copies_[number];
  }

 private:
  std::size_t make_copy(Step step) {
    if (step.function.empty()) step.leaf = intern(to_.leaves, settled(from_.leaves[step.leaf], from_.space));
    if (step.function == "select" && from_.steps[step.arguments[0]].function.empty()) {
      const Leaf condition = settled(from_.leaves[from_.steps[step.arguments[0]].leaf], from_.space);
      if (condition.kind == Kind::constant) return copy(step.arguments[condition.bits != 0 ? 1 : 2]);
    }
    for (std::size_t& argument : step.arguments) argument = copy(argument);
    return intern(to_.steps, std::move(step));
  }

  const Expression& from_;
  Expression& to_;
  std::vector<std::optional<std::size_t>> copies_;
};

bool runs_on(const Walk& outer, const Walk& inner, std::int64_t inner_extent) {
  return inner.begin == 0 && inner.end == inner_extent && outer.stride == inner.stride * inner_extent &&
         outer.index_stride == inner.index_stride * inner_extent;
}

/// Splits an axis in two, of which the inner has `inner` points. False if a window would be no box.
bool split_axis(Expression& expression, std::size_t axis, std::int64_t inner) {
  for (const Leaf& leaf : expression.leaves) {
    if (leaf.axes[axis].begin % inner != 0 || leaf.axes[axis].end % inner != 0) return false;
  }
  expression.insert_axis(axis + 1, inner);
  expression.space[axis] /= inner;
  for (Leaf& leaf : expression.leaves) {
    const Walk was = leaf.axes[axis];
    leaf.axes[axis] = {was.stride * inner, was.index_stride * inner, was.begin / inner, was.end / inner};
    leaf.axes[axis + 1] = {was.stride, was.index_stride, 0, inner};
  }
  return true;
}

/// The least `i` that is not negative and has `start + i * step >= bound`, for a positive step.
std::int64_t first_reaching(std::int64_t start, std::int64_t step, std::int64_t bound) {
  return ceil_div(std::max<std::int64_t>(bound - start, 0), step);
}

}  // namespace

View Leaf::view() const {
  View result{slot, dtype, offset, Ints(axes.size())};
  std::ranges::transform(axes, result.strides.begin(), &Walk::stride);
  return result;
}

View Leaf::index_view() const {
  View result{lookup->slot, lookup->dtype, lookup->offset, Ints(axes.size())};
  std::ranges::transform(axes, result.strides.begin(), &Walk::index_stride);
  return result;
}

ByteRange Leaf::range() const {
  ByteRange result = window_reach(offset, dtype, axes, &Walk::stride);
  if (lookup) (lookup->pitch < 0 ? result.begin : result.end) += (lookup->count - 1) * lookup->pitch;
  return result;
}

ByteRange Leaf::index_range() const {
  return window_reach(lookup->offset, lookup->dtype, axes, &Walk::index_stride);
}

std::int64_t Leaf::footprint() const {
  if (kind != Kind::load) return 0;
  auto bytes = static_cast<std::int64_t>(dtype_size(dtype));
  for (const Walk& walk : axes)
    bytes *= walk.stride != 0 || walk.index_stride != 0 ? walk.end - walk.begin : 1;
  const ByteRange all = range();
  return std::min(bytes, all.end - all.begin);
}

bool Leaf::windowed(const Shape& space) const {
  return !std::ranges::equal(axes, space, [](const Walk& walk, std::int64_t extent) {
    return walk.begin == 0 && walk.end == extent;
  });
}

bool Leaf::dense(const Shape& space) const {
  auto stride = static_cast<std::int64_t>(dtype_size(dtype));
  for (std::size_t axis = space.size(); axis-- > 0; stride *= space[axis]) {
    if (space[axis] > 1 && axes[axis].stride != stride) return false;
  }
  return plain(space);
}

bool Expression::moves_bits() const {
  return std::ranges::all_of(
      steps, [](const Step& step) { return step.function.empty() || step.function == "select"; });
}

std::int64_t Expression::footprint() const {
  std::int64_t bytes = 0;
  for (const Leaf& leaf : leaves) bytes += leaf.footprint();
  return bytes;
}

void Expression::simplify() {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    const std::int64_t extent = space[axis];
    if (extent == 1) continue;
    const bool merges = kept > 0 && std::ranges::all_of(leaves, [&](const Leaf& leaf) {
                          return runs_on(leaf.axes[kept - 1], leaf.axes[axis], extent);
                        });
    if (!merges) ++kept;
    space[kept - 1] = merges ? space[kept - 1] * extent : extent;
    for (Leaf& leaf : leaves) {
      Walk walk = leaf.axes[axis];
      if (merges) {
        walk.begin = leaf.axes[kept - 1].begin * extent;
        walk.end = leaf.axes[kept - 1].end * extent;
      }
      leaf.axes[kept - 1] = walk;
    }
  }
  space.resize(kept);
  for (Leaf& leaf : leaves) leaf.axes.resize(kept);
  if (kept == 0) insert_axis(0, 1);
}

bool Expression::refine(const Shape& shape) {
  if (shape == space) return true;
  for (const std::int64_t cut : dense_strides(shape)) {
    std::int64_t inside = 1;
    for (std::size_t axis = space.size(); axis-- > 0 && inside < cut; inside *= space[axis]) {
      if (inside * space[axis] <= cut) continue;
      if (cut % inside != 0 || inside * space[axis] % cut != 0 || !split_axis(*this, axis, cut / inside))
        return false;
      break;
    }
  }
  return true;
}

void Expression::insert_axis(std::size_t position, std::int64_t extent) {
  const auto at = static_cast<std::ptrdiff_t>(position);
  space.insert(space.begin() + at, extent);
  for (Leaf& leaf : leaves) leaf.axes.insert(leaf.axes.begin() + at, {.end = extent});
}

void Expression::reorder(const std::vector<std::size_t>& order) {
  if (std::ranges::is_sorted(order)) return;
  const auto apply = [&](auto& items) {
    const auto was = items;
    for (std::size_t i = 0; i < order.size(); ++i) items[i] = was[order[i]];
  };
  apply(space);
  for (Leaf& leaf : leaves) apply(leaf.axes);
}

void Expression::slice(std::size_t axis, std::int64_t start, std::int64_t step, std::int64_t count) {
  space[axis] = count;
  for (Leaf& leaf : leaves) {
    const Walk was = leaf.axes[axis];
    leaf.offset += start * was.stride;
    if (leaf.lookup) leaf.lookup->offset += start * was.index_stride;
    Walk& walk = leaf.axes[axis] = {was.stride * step, was.index_stride * step, 0, count};
    if (leaf.kind != Kind::load && leaf.kind != Kind::guard) continue;
    if (step > 0) {
      walk.begin = first_reaching(start, step, was.begin);
      walk.end = std::min(first_reaching(start, step, was.end), count);
    } else if (step < 0) {
      walk.begin = first_reaching(-start, -step, 1 - was.end);
      walk.end = std::min(first_reaching(-start, -step, 1 - was.begin), count);
    } else if (start < was.begin || start >= was.end) {
      walk.end = 0;
    }
  }
  *this = up_to(steps.size() - 1);
}

Expression Expression::part(const Box& box) const {
  Expression result = *this;
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    if (box.shape[axis] < space[axis]) result.slice(axis, box.start[axis], 1, box.shape[axis]);
  }
  return result;
}

Expression Expression::up_to(std::size_t step) const {
  Expression result{space};
  result.leaves.reserve(leaves.size());
  result.steps.reserve(step + 1);
  StepCopier(*this, result).copy(step);
  return result;
}

Expression Expression::replacing(std::size_t step, Leaf leaf) const {
  Expression result = *this;
  result.steps[step] = {.dtype = leaf.dtype, .leaf = leaves.size()};
  result.leaves.push_back(std::move(leaf));
  return result.up_to(steps.size() - 1);
}

void sign(Signature& signature, const Expression& expression) {
  const auto& [space, leaves, steps] = expression;
  signature.add(space, leaves.size(), steps.size());
  for (const auto& [kind, dtype, slot, offset, bits, lookup, axes] : leaves) {
    signature.add(kind, dtype, slot, offset, bits, lookup.has_value());
    for (const auto& [stride, index_stride, begin, end] : axes)
      signature.add(stride, index_stride, begin, end);
    if (!lookup) continue;
    const auto& [indices, index_dtype, start, pitch, extent, first, count] = *lookup;
    signature.add(indices, index_dtype, start, pitch, extent, first, count);
  }
  for (const auto& [function, dtype, arguments, leaf] : steps)
    signature.add(function, dtype, arguments, leaf);
}

Leaf make_leaf(Kind kind, DType dtype, const Shape& space) {
  Leaf leaf{kind, dtype};
  leaf.axes.reserve(space.size());
  for (const std::int64_t extent : space) leaf.axes.push_back({.end = extent});
  return leaf;
}

Leaf load_leaf(const View& view, const Shape& space) {
  Leaf leaf = make_leaf(Kind::load, view.dtype, space);
  leaf.slot = view.slot;
  leaf.offset = view.offset;
  for (std::size_t axis = 0; axis < space.size(); ++axis) leaf.axes[axis].stride = view.strides[axis];
  return leaf;
}

Expression of_leaf(Leaf leaf, Shape space) {
  Expression only{.space = std::move(space), .steps = {{.dtype = leaf.dtype}}};
  only.leaves.push_back(settled(std::move(leaf), only.space));
  return only;
}

Expression combine(std::string_view function, DType dtype, const std::vector<Expression>& arguments) {
  Expression all{arguments[0].space};
  std::size_t steps = 1;
  for (const Expression& argument : arguments) steps += argument.steps.size();
  all.leaves.reserve(steps);
  all.steps.reserve(steps);
  Step last{function, dtype};
  for (const Expression& argument : arguments)
    last.arguments.push_back(StepCopier(argument, all).copy(argument.steps.size() - 1));
  all.steps.push_back(std::move(last));
  // Only a selection can leave some of its arguments unused.
  if (function == "select") return all.up_to(all.steps.size() - 1);
  return all;
}

}  // namespace wgops::kernels
