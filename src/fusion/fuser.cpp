#include "fusion/fuser.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "kernels/map/map.hpp"
#include "kernels/map/parts.hpp"
#include "kernels/map/sources.hpp"
#include "kernels/permute/permute.hpp"
#include "kernels/resample/resample.hpp"

namespace wgops::fusion {
namespace {

using kernels::Expression;
using kernels::Leaf;
using kernels::Sources;
using kernels::View;
using kernels::Walk;

/// Every leaf costs registers and instructions, even where it is skipped.
constexpr std::int64_t kMaxLoads = 16;
constexpr std::size_t kMaxLeaves = 48;
/// A resampling binds its input, its table and its output.
constexpr std::int64_t kResampleBindings = 3;

bool reads(const Leaf& leaf, kernels::Slot slot) {
  return leaf.kind == Leaf::Kind::load && (leaf.slot == slot || (leaf.lookup && leaf.lookup->slot == slot));
}

std::int64_t bytes_of(const Expression& expression) {
  return kernels::volume(expression.space) * expression.element_bytes();
}

/// The load, if it is all there is and runs forward along every axis.
const Leaf* forward_load(const Expression& expression) {
  const Leaf* leaf = expression.only_leaf();
  const auto forward = [](const Walk& walk) { return walk.stride > 0 || walk.end == 1; };
  return leaf != nullptr && leaf->plain(expression.space) && std::ranges::all_of(leaf->axes, forward)
             ? leaf
             : nullptr;
}

/// A filter reads narrow numbers as float32 anyway, so a Cast before it need not run.
Value without_widening(Value value, const ResizeSpec& spec) {
  const std::vector<kernels::Step>& steps = value.expression.steps;
  if (spec.mode == Interpolation::nearest || steps.size() != 2 || steps[1].function != "cast" ||
      steps[1].dtype != DType::float32 || dtype_size(steps[0].dtype) > 2 ||
      steps[0].dtype == DType::boolean) {
    return value;
  }
  value.expression = value.expression.up_to(0);
  value.spec.dtype = value.expression.dtype();
  return value;
}

}  // namespace

void Fuser::store(const Value& value, const View& output) {
  if (store_by_resampling(value, output)) return;
  Expression expression = value.expression;
  expression.simplify();
  settle(expression);
  std::optional<kernels::Crossing> crossing;
  if (const Leaf* leaf = forward_load(expression);
      leaf != nullptr && (value.permuted || is_crossed(*leaf, expression.space))) {
    crossing = {leaf->view()};
    if (expression.space.back() == 1) crossing->input.strides = {expression.element_bytes()};
  } else {
    crossing = find_crossing(planner_, expression, output);
  }
  if (crossing) {
    plan_permute(planner_, expression, *crossing, output);
  } else {
    if (bytes_of(expression) >= kernels::kSmallOutputBytes) uncross(expression);
    plan_map(planner_, expression, output);
  }
  describe_stage(value.nodes, expression.footprint() + bytes_of(expression));
}

void Fuser::store(const std::vector<std::pair<Value, View>>& results) {
  std::vector<const Value*> values;
  std::vector<kernels::MapPart> parts;
  for (const auto& [value, output] : results) {
    if (value.spec.elements() == 0) continue;
    Expression simple = value.expression;
    simple.simplify();
    const auto crossed = [&](const Leaf& leaf) { return is_crossed(leaf, simple.space); };
    if (results.size() == 1 || std::ranges::any_of(simple.leaves, crossed)) {
      store(value, output);
      continue;
    }
    settle(simple);
    values.push_back(&value);
    parts.push_back({std::move(simple), output});
  }
  for (std::size_t first = 0, count = 0; first < parts.size(); first += count) {
    count = std::max<std::size_t>(joinable_parts(planner_, std::span(parts).subspan(first)), 1);
    if (count == 1) {
      store(*values[first], parts[first].output);
      continue;
    }
    const std::span joined = std::span(parts).subspan(first, count);
    plan_parts(planner_, joined);
    std::int64_t bytes = 0;
    for (const kernels::MapPart& part : joined)
      bytes += part.expression.footprint() + bytes_of(part.expression);
    describe_stage(values[first]->nodes, bytes);
  }
}

bool Fuser::store_by_resampling(const Value& value, const View& output) {
  const Expression& expression = value.expression;
  const auto resized = std::ranges::find_if(expression.steps, [&](const kernels::Step& step) {
    const Leaf& leaf = expression.leaves[step.leaf];
    return step.function.empty() && leaf.dense(expression.space) && pending(leaf.slot) != nullptr &&
           pending(leaf.slot)->elements == kernels::volume(expression.space);
  });
  if (resized == expression.steps.end()) return false;
  const Pending resize = *pending(expression.leaves[resized->leaf].slot);
  Expression after = expression.replacing(resized - expression.steps.begin(),
                                          make_leaf(Leaf::Kind::given, resized->dtype, expression.space));
  after.simplify();
  const bool fused = after.only_leaf() == nullptr;
  if (fused) {
    const Sources sources(planner_, after.leaves);
    const auto hinders = [&](const Leaf& leaf) {
      return reads(leaf, resize.output.slot) || is_crossed(leaf, after.space);
    };
    if (after.element_bytes() == 8 || resize.input.element_bytes() == 8 ||
        std::ranges::any_of(after.leaves, hinders) || !sources.fit() ||
        sources.bindings() + kResampleBindings > planner_.limits().max_storage_buffers) {
      return false;
    }
    settle(after);
  }
  plan_resample(planner_, resize.spec, resize.input, output, fused ? &after : nullptr);
  std::set<std::size_t> nodes = value.nodes;
  nodes.insert(resize.nodes.begin(), resize.nodes.end());
  describe_stage(nodes, resize.input_bytes + after.footprint() + bytes_of(after));
  return true;
}

void Fuser::settle(const Expression& expression) {
  std::erase_if(pending_, [&](const auto& entry) {
    const Pending& resize = entry.second;
    if (std::ranges::none_of(expression.leaves,
                             [&](const Leaf& leaf) { return reads(leaf, resize.output.slot); }))
      return false;
    plan_resample(planner_, resize.spec, resize.input, resize.output, nullptr);
    describe_stage(resize.nodes, resize.input_bytes + resize.elements * resize.output.element_bytes());
    return true;
  });
}

void Fuser::uncross(Expression& expression) {
  for (Leaf& leaf : expression.leaves) {
    if (!is_crossed(leaf, expression.space)) continue;
    // The copy holds the window once, with every axis running forward.
    const Leaf original = leaf;
    View from = leaf.view();
    Shape shape;
    Ints corner;
    for (const Walk& walk : leaf.axes) {
      shape.push_back(walk.stride == 0 ? 1 : walk.end - walk.begin);
      corner.push_back(walk.stride < 0 ? walk.end - 1 : walk.begin);
    }
    from = shifted(from, corner);
    const View copy = planner_.temporary({leaf.dtype, {kernels::volume(shape)}});
    const Ints strides = kernels::dense_byte_strides(shape, leaf.dtype);
    leaf.slot = copy.slot;
    leaf.offset = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      std::int64_t& stride = leaf.axes[axis].stride;
      from.strides[axis] = std::abs(stride);
      stride = std::clamp<std::int64_t>(stride, -1, 1) * strides[axis];
      leaf.offset -= corner[axis] * stride;
    }
    if (!affordable(expression.leaves)) {
      leaf = original;
      continue;
    }
    plan_permute(planner_, load(from, shape), {from}, copy);
    describe_stage({}, 2 * original.footprint());
  }
}

void Fuser::describe_stage(const std::set<std::size_t>& nodes, std::int64_t bytes) {
  kernels::Stage& stage = planner_.stage();
  stage.nodes.assign(nodes.begin(), nodes.end());
  if (nodes.empty()) stage.nodes = {node_};
  stage.bytes = bytes;
}

const Fuser::Pending* Fuser::pending(kernels::Slot slot) const {
  const auto found = pending_.find(slot.index);
  return slot.kind == kernels::SlotKind::temporary && found != pending_.end() ? &found->second : nullptr;
}

bool Fuser::cheap(const Value& value) const {
  const Expression& expression = value.expression;
  if (std::ranges::any_of(expression.leaves, [&](const Leaf& leaf) { return pending(leaf.slot) != nullptr; }))
    return false;
  return (expression.only_leaf() != nullptr && !expression.leaves[0].lookup) ||
         (expression.steps.size() <= kMaxLoads && 4 * expression.footprint() <= bytes_of(expression));
}

void Fuser::end_node(Value& result) const {
  const Leaf* leaf = result.expression.only_leaf();
  const Pending* resize = leaf != nullptr ? pending(leaf->slot) : nullptr;
  if (resize == nullptr || !resize->nodes.contains(node_)) result.nodes.insert(node_);
}

Value Fuser::materialize(const Value& value) {
  if (const Leaf* leaf = value.expression.only_leaf();
      leaf != nullptr && leaf->dense(value.expression.space)) {
    settle(value.expression);
    return {value.spec, value.expression, false, value.nodes};
  }
  const View temporary = planner_.temporary(value.spec);
  store(value, temporary);
  return loaded(temporary, value.spec.shape);
}

bool Fuser::affordable(std::span<const Leaf> leaves) const {
  return leaves.size() <= kMaxLeaves &&
         std::ranges::count(leaves, Leaf::Kind::load, &Leaf::kind) <= kMaxLoads &&
         Sources(planner_, leaves).bindings() < planner_.limits().max_storage_buffers;
}

Ints Fuser::lookup_cuts(const Leaf& leaf) const {
  const kernels::Lookup& lookup = *leaf.lookup;
  const std::int64_t pitch = std::abs(lookup.pitch);
  if (pitch == 0 || planner_.fits(leaf.slot, leaf.range())) return {0, lookup.count};
  std::set<std::int64_t> cuts{0, lookup.count};
  const std::int64_t step =
      std::max<std::int64_t>((planner_.binding_bytes() - planner_.window_slack()) / 2 / pitch, 1);
  for (std::int64_t cut = step; cut < lookup.count; cut += step) cuts.insert(cut);
  // The slice that a seam passes through is a part by itself. Data that is not dense is made so if it is cut.
  kernels::ByteRange rest = leaf.range();
  while (const std::optional<std::int64_t> seam = planner_.seam(leaf.slot, rest)) {
    const std::int64_t index = std::abs(*seam - leaf.offset) / pitch % lookup.count;
    cuts.insert({index, index + 1});
    rest.begin = *seam;
  }
  return {cuts.begin(), cuts.end()};
}

Value Fuser::resample(const Value& value, const ResizeSpec& spec, const TensorSpec& result) {
  Value input = aligned(*this, without_widening(value, spec));
  const Leaf* leaf = input.expression.only_leaf();
  const bool strided = leaf != nullptr && leaf->plain(input.expression.space) &&
                       input.expression.space == input.spec.shape &&
                       std::ranges::all_of(leaf->axes, [](const Walk& walk) { return walk.stride >= 0; });
  if (strided && input.permuted && result.elements() <= value.spec.elements())
    return resample_as_stored(input, spec, result.dtype);
  if (!strided || input.permuted) input = aligned(*this, materialize(input));
  settle(input.expression);
  input.nodes.insert(node_);
  const View output = planner_.temporary(result);
  pending_[output.slot.index] = {spec,
                                 input.expression.leaves[0].view(),
                                 output,
                                 kernels::volume(result.shape),
                                 input.expression.footprint(),
                                 input.nodes};
  return loaded(output, result.shape);
}

Value Fuser::resample_as_stored(const Value& input, const ResizeSpec& spec, DType dtype) {
  const std::vector<std::size_t> order = memory_order(input.expression.leaves[0]);
  ResizeSpec stored = spec;
  TensorSpec result{dtype};
  Ints back(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    stored.axes[axis] = spec.axes[order[axis]];
    result.shape.push_back(stored.axes[axis].out);
    back[order[axis]] = static_cast<std::int64_t>(axis);
  }
  Value as_stored = transpose(*this, input, Ints(order.begin(), order.end()));
  as_stored.permuted = false;
  return transpose(*this, resample(as_stored, stored, result), back);
}

}  // namespace wgops::fusion
