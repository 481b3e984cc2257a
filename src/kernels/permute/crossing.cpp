#include "kernels/permute/crossing.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "kernels/map/sources.hpp"

namespace wgops::kernels {
namespace {

/// A leaf that is this many times smaller than the output is read from the cache, in any order.
constexpr std::int64_t kSmallLeafShare = 16;

/// Along an axis of a lookup's indices, as if they counted up.
std::int64_t distance(const Leaf& leaf, const Walk& walk) {
  return std::abs(walk.index_stride != 0 && walk.stride == 0 ? leaf.lookup->pitch : walk.stride);
}

bool has_crossed(const Expression& expression) {
  return std::ranges::any_of(expression.leaves,
                             [&](const Leaf& leaf) { return is_crossed(leaf, expression.space); });
}

/// The crossing whose permutation moves the value of one step, read in `order`.
std::optional<Crossing> cross_at(const Expression& expression, std::size_t step,
                                 const std::vector<std::size_t>& order) {
  Expression before = expression.up_to(step);
  Expression after =
      expression.replacing(step, make_leaf(Leaf::Kind::given, before.dtype(), expression.space));
  if (before.element_bytes() != after.element_bytes() || has_crossed(after)) return {};
  if (std::ranges::count(after.leaves, Leaf::Kind::given, &Leaf::kind) == 0) return {};

  Crossing crossing;
  if (after.only_leaf() == nullptr) crossing.maps.after = std::move(after);
  const Leaf* leaf = before.only_leaf();
  if (leaf != nullptr && leaf->plain(before.space) &&
      std::ranges::all_of(leaf->axes, [](const Walk& walk) { return walk.stride > 0; })) {
    crossing.input = leaf->view();
    return crossing;
  }
  before.reorder(order);
  if (has_crossed(before)) return {};
  const Ints strides = dense_byte_strides(before.space, before.dtype());
  crossing.input = {.dtype = before.dtype(), .strides = strides};
  for (std::size_t i = 0; i < order.size(); ++i) crossing.input.strides[order[i]] = strides[i];
  crossing.maps.before = std::move(before);
  return crossing;
}

std::int64_t bindings(const Planner& planner, const FusedMaps& maps) {
  return 1 + (maps.before ? Sources(planner, maps.before->leaves).bindings() : 1) +
         (maps.after ? Sources(planner, maps.after->leaves).bindings() : 0);
}

}  // namespace

std::vector<std::size_t> memory_order(const Leaf& leaf) {
  std::vector<std::size_t> order(leaf.axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t axis) { return distance(leaf, leaf.axes[axis]); });
  return order;
}

bool is_crossed(const Leaf& leaf, const Shape& space) {
  if (leaf.kind != Leaf::Kind::load || kSmallLeafShare * leaf.footprint() < volume(space)) return false;
  Shape shape;
  View input{.dtype = leaf.dtype};
  for (const Walk& walk : leaf.axes) {
    if (distance(leaf, walk) == 0 || walk.end - walk.begin == 1) continue;
    shape.push_back(walk.end - walk.begin);
    input.strides.push_back(distance(leaf, walk));
  }
  if (std::ranges::is_sorted(input.strides, std::greater{})) return false;
  return !reads_in_runs(make_permutation(
      shape, input, {.dtype = leaf.dtype, .strides = dense_byte_strides(shape, leaf.dtype)}));
}

const Leaf* largest_crossed(const Expression& expression) {
  const Leaf* largest = nullptr;
  for (const Leaf& leaf : expression.leaves) {
    if (is_crossed(leaf, expression.space) && (largest == nullptr || leaf.footprint() > largest->footprint()))
      largest = &leaf;
  }
  return largest;
}

std::optional<Crossing> find_crossing(const Planner& planner, const Expression& expression,
                                      const View& output) {
  const ByteRange written{output.offset,
                          output.offset + volume(expression.space) * expression.element_bytes()};
  if (expression.element_bytes() == 8 || !planner.fits(output.slot, written) ||
      !Sources(planner, expression.leaves).fit())
    return {};
  for (const Leaf& leaf : expression.leaves) {
    // Tiles overlap, so they must not read what they write.
    if (leaf.kind == Leaf::Kind::load && planner.same_buffer(leaf.slot, output.slot)) return {};
  }
  const Leaf* largest = largest_crossed(expression);
  if (largest == nullptr) return {};
  const std::vector<std::size_t> order = memory_order(*largest);
  for (std::size_t step = expression.steps.size(); step-- > 0;) {
    std::optional<Crossing> crossing = cross_at(expression, step, order);
    if (crossing && bindings(planner, crossing->maps) <= planner.limits().max_storage_buffers)
      return crossing;
  }
  return {};
}

}  // namespace wgops::kernels
