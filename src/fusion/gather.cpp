#include "fusion/gather.hpp"

#include <algorithm>

#include "core/dtype.hpp"
#include "core/shape.hpp"
#include "fusion/joins.hpp"
#include "fusion/operands.hpp"
#include "kernels/permute/permutation.hpp"

namespace wgops::fusion {
namespace {

using kernels::Expression;
using kernels::Leaf;

/// Enough for any order of four channels, and for a cyclic shift. Each is a load of its own.
constexpr std::size_t kMaxSpans = 2;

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

/// Where an index points along an axis. Nothing if it is out of range.
std::optional<std::int64_t> position_of(DType dtype, std::uint64_t bits, std::int64_t extent) {
  const auto index = static_cast<std::int64_t>(whole_value(dtype, bits));
  if (index < -extent || index >= extent) return {};
  return index < 0 ? index + extent : index;
}

/// Indices that the host knows, as a few evenly spaced spans. Empty if they are not that, or not in range.
std::vector<Span> known_spans(const Lowering& lowering, const Value& indices, std::int64_t extent) {
  const HostTensor* known = lowering.contents(indices);
  if (known == nullptr) return {};
  std::vector<Span> spans;
  for (std::uint64_t i = 0; i < known->spec.elements(); ++i) {
    const std::optional<std::int64_t> index = position_of(known->spec.dtype, known->bits(i), extent);
    if (!index) return {};
    if (!spans.empty() && spans.back().count == 1) spans.back().step = *index - spans.back().start;
    if (spans.empty() || *index != spans.back().start + spans.back().count * spans.back().step)
      spans.push_back({*index});
    if (spans.size() > kMaxSpans) return {};
    ++spans.back().count;
  }
  return spans;
}

/// A lookup in `data`, which is stored first unless it is a load that `takes_lookup`. `indices` is plain.
Value look_up(Lowering& lowering, const Value& data, bool takes_lookup, const Value& indices,
              std::size_t axis, const TensorSpec& result) {
  const auto gather_from = [&](const Value& source) {
    const Value rows = aligned(lowering, source, axis);
    return Value{result, indexed_load(rows, indices, axis), false, lowering.join(rows.trace, indices.trace)};
  };
  const auto in_one_part = [&](const Value& value) {
    return lowering.lookup_cuts(value.expression.leaves[0]).size() == 2;
  };
  if (takes_lookup) {
    if (Value direct = gather_from(data); in_one_part(direct)) return direct;
  }
  const Value whole = gather_from(lowering.materialize(data));
  return in_one_part(whole) ? whole : gather_in_parts(lowering, whole);
}

/// Computes only the slices that are chosen, from lookups in the operands, which saves storing `data`.
/// Nothing unless the slices are so long that lookups cost little, and no more are chosen than there are.
std::optional<Value> look_up_operands(Lowering& lowering, const Value& data, const Value& indices,
                                      std::size_t axis) {
  const std::int64_t extent = data.spec.shape[axis];
  const std::int64_t count = kernels::volume(indices.spec.shape);
  // A producer stores the value at no cost, as its epilogue.
  if (data.expression.only_leaf() != nullptr || data.permuted || lowering.awaits_producer(data) ||
      count > extent ||
      kernels::dense_byte_strides(data.spec.shape, data.spec.dtype)[axis] < kernels::kLongRunBytes)
    return {};
  const Value rows = aligned(lowering, data, axis);
  const std::size_t position = axis_starts(rows)[axis];
  const kernels::Planner* planner = lowering.planner();
  std::size_t lookups = 0;
  bool in_parts = false;
  for (const Leaf& leaf : rows.expression.leaves) {
    if (!varies_along(leaf, position, extent)) continue;
    const kernels::Walk& walk = leaf.axes[position];
    if (leaf.kind != Leaf::Kind::load || leaf.lookup || walk.end - walk.begin < extent) return {};
    ++lookups;
    in_parts |= planner != nullptr && !planner->fits(leaf.slot, leaf.range());
  }
  // An operand that is larger than a binding takes passes of its own.
  if (in_parts && lookups > 1) return {};

  const auto chosen_from = [&](const Value& operand) {
    TensorSpec spec = operand.spec;
    spec.shape[axis] = count;
    return look_up(lowering, operand, true, indices, axis, spec);
  };
  const Value computed = move_operands(lowering, rows, axis, count, [&](const Value& part) {
    return part.expression.only_leaf() != nullptr ? std::optional(chosen_from(part)) : std::nullopt;
  });
  // A lookup in trues is false for an index out of range. A single true would be no load, but a constant.
  const auto trues = std::make_shared<HostTensor>(TensorSpec{DType::boolean, {2}});
  std::ranges::fill(trues->data, std::byte{1});
  const Value in_range =
      chosen_from(broadcast(lowering, slice(lowering, lowering.known(trues), 0, {0, 1}), data.spec.shape));
  return apply(lowering, "select", computed.spec, {in_range, computed, filled(computed.spec, 0)});
}

}  // namespace

Value gather(Lowering& lowering, const Value& data, const Value& indices, std::size_t axis,
             const TensorSpec& result) {
  const std::int64_t extent = data.spec.shape[axis];
  if (extent == 0) return filled(result, 0);
  if (const Leaf* same = indices.expression.only_leaf();
      same != nullptr && same->kind == Leaf::Kind::constant) {
    const std::optional<std::int64_t> index = position_of(same->dtype, same->bits, extent);
    if (!index) return filled(result, 0);
    const Span repeated{*index, kernels::volume(indices.spec.shape), 0};
    return reshape(slice(lowering, data, axis, repeated), result.shape);
  }
  if (const std::vector<Span> spans = known_spans(lowering, indices, extent); !spans.empty()) {
    // A producer keeps its epilogue, and stores in the order in which the slices are read.
    const Value whole = lowering.awaits_producer(data) ? lowering.materialize(data) : data;
    return reshape(splice(lowering, whole, axis, spans), result.shape);
  }
  const Value listed = is_plain(indices) ? indices : lowering.materialize(indices);
  lowering.run_producers(listed.expression);
  if (std::optional<Value> chosen = look_up_operands(lowering, data, listed, axis))
    return reshape(std::move(*chosen), result.shape);
  return look_up(lowering, data, is_plain(data), listed, axis, result);
}

}  // namespace wgops::fusion
