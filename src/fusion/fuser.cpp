#include "fusion/fuser.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "kernels/map/map.hpp"
#include "kernels/map/parts.hpp"
#include "kernels/map/sources.hpp"
#include "kernels/permute/permute.hpp"

namespace wgops::fusion {
namespace {

using kernels::Expression;
using kernels::Leaf;
using kernels::Sources;
using kernels::View;
using kernels::Walk;

/// Every leaf costs registers and instructions, even where it is skipped.
constexpr std::int64_t kMaxLoads = 16;
/// The parts of a Concat cost less, since a chunk skips all but one or two.
constexpr std::int64_t kMaxJoinedLoads = 32;
constexpr std::size_t kMaxLeaves = 64;

/// Whether the leaf reads each element of a dense tensor once, in some order.
bool is_permutation(const Leaf& leaf, const Shape& space, std::int64_t elements) {
  Leaf sorted = leaf;
  const std::vector<std::size_t> order = memory_order(leaf);
  sorted.axes = kernels::reordered(leaf.axes, order);
  return leaf.offset == 0 && kernels::volume(space) == elements &&
         sorted.dense(kernels::reordered(space, order));
}

/// Whether a load is too large for a binding, and a few neighbouring points of the space span much of it.
bool is_scattered(const kernels::Planner& planner, const Leaf& leaf) {
  if (leaf.kind != Leaf::Kind::load || leaf.lookup || planner.fits(leaf.slot, leaf.range())) return false;
  Ints strides;
  for (const Walk& walk : leaf.axes) {
    if (walk.stride != 0 && walk.end - walk.begin > 1) strides.push_back(std::abs(walk.stride));
  }
  return !std::ranges::is_sorted(strides, std::greater{});
}

std::size_t hash_of(const Expression& expression) {
  std::size_t hash = expression.steps.size();
  for (const Leaf& leaf : expression.leaves) {
    for (const std::uint64_t part :
         {std::uint64_t{leaf.slot.index}, static_cast<std::uint64_t>(leaf.offset), leaf.bits})
      hash = hash * 1000003 + static_cast<std::size_t>(part);
  }
  return hash;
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

bool is_there_already(const Value& value, const View& output) {
  const Leaf* leaf = value.expression.only_leaf();
  return leaf != nullptr && leaf->dense(value.expression.space) && leaf->slot == output.slot &&
         leaf->offset == output.offset;
}

}  // namespace

void Fuser::store(const Value& value, const View& output) {
  if (is_there_already(value, output)) return;
  View dense = output;
  dense.strides = kernels::dense_byte_strides(value.expression.space, output.dtype);
  if (store_strided(value, dense)) return;
  Expression expression = value.expression;
  expression.simplify();
  run_producers(expression);
  std::optional<kernels::Crossing> crossing;
  if (const Leaf* leaf = forward_load(expression);
      leaf != nullptr && (value.permuted || is_crossed(*leaf, expression.space))) {
    crossing = {leaf->view()};
    if (expression.space.back() == 1) crossing->input.strides = {expression.element_bytes()};
  } else {
    crossing = find_crossing(planner_, expression, output);
    // One kernel turns one order into another, so loads in a third order are copied first.
    if (!crossing && uncross(expression, largest_crossed(expression)))
      crossing = find_crossing(planner_, expression, output);
  }
  if (crossing) {
    plan_permute(planner_, expression, *crossing, output);
  } else {
    uncross(expression);
    plan_map(planner_, expression, output);
  }
  describe_stage(value.trace, expression.footprint() + bytes_of(expression));
}

void Fuser::store(const std::vector<std::pair<Value, View>>& results) {
  std::vector<const Value*> values;
  std::vector<kernels::MapPart> parts;
  for (const auto& [value, output] : results) {
    if (value.spec.elements() == 0 || is_there_already(value, output)) continue;
    Expression simple = value.expression;
    simple.simplify();
    const auto crossed = [&](const Leaf& leaf) {
      return is_crossed(leaf, simple.space) || is_scattered(planner_, leaf);
    };
    if (results.size() == 1 || std::ranges::any_of(simple.leaves, crossed)) {
      store(value, output);
      continue;
    }
    run_producers(simple);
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
    describe_stage(values[first]->trace, bytes);
  }
}

std::optional<Production> Fuser::production_of(const Value& value, const View& output) const {
  const Expression& expression = value.expression;
  // The latest, since the others' results are likelier to be needed again.
  std::optional<std::size_t> found;
  const auto leaf_at = [&](std::size_t step) -> const Leaf& {
    return expression.leaves[expression.steps[step].leaf];
  };
  for (std::size_t step = 0; step < expression.steps.size(); ++step) {
    if (!expression.steps[step].function.empty() || producer_of(leaf_at(step)) == nullptr) continue;
    const Leaf& leaf = leaf_at(step);
    const Waiting& source = *waiting(leaf.slot);
    const auto same_source = [&](const Leaf& other) {
      return other.kind == leaf.kind && other.slot == leaf.slot;
    };
    if (leaf.dtype == source.output.dtype &&
        is_permutation(leaf, expression.space, kernels::volume(source.shape)) &&
        std::ranges::count_if(expression.leaves, same_source) == 1 &&
        (!found || leaf.slot.index > leaf_at(*found).slot.index))
      found = step;
  }
  if (!found) return {};
  const Leaf& leaf = leaf_at(*found);
  kernels::Epilogue epilogue{
      expression.replacing(*found, make_leaf(Leaf::Kind::given, leaf.dtype, expression.space)), output};
  epilogue.reorder(memory_order(leaf));
  return Production{waiting(leaf.slot)->producer, leaf.slot, std::move(epilogue)};
}

std::optional<Production> Fuser::taken_production(const Value& value, const View& output) const {
  std::optional<Production> production = production_of(value, output);
  const bool taken = production && production->epilogue.align({}) &&
                     production->producer->takes(planner_, production->epilogue);
  return taken ? std::move(production) : std::nullopt;
}

bool Fuser::store_strided(const Value& value, const View& output) {
  const std::optional<Production> production = taken_production(value, output);
  if (!production) return false;
  const Waiting source = *waiting(production->result);
  run_producers(production->epilogue.map);
  run(source, production->epilogue, join(source.trace, value.trace));
  return true;
}

bool Fuser::store_all_strided(const std::vector<std::pair<Value, View>>& results) {
  // Storing one runs the other producers that it loads from, so no two may share one.
  std::map<std::uint32_t, const Value*> readers;
  for (const auto& [value, output] : results) {
    if (!taken_production(value, output)) return false;
    for (const Leaf& leaf : value.expression.leaves) {
      if (producer_of(leaf) != nullptr && readers.emplace(leaf.slot.index, &value).first->second != &value)
        return false;
    }
  }
  return std::ranges::all_of(results,
                             [&](const auto& result) { return store_strided(result.first, result.second); });
}

void Fuser::run_producers(const Expression& expression) {
  for (const Leaf& leaf : expression.leaves) {
    if (producer_of(leaf) == nullptr) continue;
    const Waiting source = std::move(waiting_.extract(leaf.slot.index).mapped());
    run(source, kernels::storing(source.output, {kernels::volume(source.shape)}), source.trace);
  }
}

void Fuser::run(const Waiting& source, const kernels::Epilogue& epilogue, Trace trace) {
  const std::int64_t read = source.producer->run(*this, epilogue);
  describe_stage(trace, read + epilogue.map.footprint() + bytes_of(epilogue.map));
}

bool Fuser::uncross(Expression& expression, const Leaf* spared) {
  bool copied = false;
  const bool small = bytes_of(expression) < kernels::kSmallOutputBytes;
  for (Leaf& leaf : expression.leaves) {
    if (&leaf == spared || leaf.lookup) continue;
    if ((small || !is_crossed(leaf, expression.space)) && !is_scattered(planner_, leaf)) continue;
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
    describe_stage(0, 2 * original.footprint());
    copied = true;
  }
  return copied;
}

void Fuser::describe_stage(Trace trace, std::int64_t bytes) {
  kernels::Stage& stage = planner_.stage();
  stage.nodes = traces_.take(trace);
  if (stage.nodes.empty() && node_) stage.nodes = {*node_};
  stage.bytes = bytes;
  planner_.end_stage();
}

const Fuser::Waiting* Fuser::waiting(kernels::Slot slot) const {
  const auto found = slot.kind == kernels::SlotKind::temporary ? waiting_.find(slot.index) : waiting_.end();
  return found != waiting_.end() ? &found->second : nullptr;
}

const Producer* Fuser::producer_of(const Leaf& leaf) const {
  const Waiting* source = leaf.kind == Leaf::Kind::load ? waiting(leaf.slot) : nullptr;
  return source != nullptr ? source->producer.get() : nullptr;
}

Value Fuser::produce(std::shared_ptr<const Producer> producer, const TensorSpec& result, Trace inputs) {
  const View output = planner_.temporary(result);
  Value value = loaded(output, result.shape);
  value.trace = traces_.add(node_, inputs);
  waiting_[output.slot.index] = {std::move(producer), output, result.shape, value.trace};
  return value;
}

bool Fuser::cheap(const Value& value) const {
  const Expression& expression = value.expression;
  if (awaits_producer(value)) return false;
  return (expression.only_leaf() != nullptr && !expression.leaves[0].lookup) ||
         (expression.steps.size() <= kMaxLoads && 4 * expression.footprint() <= bytes_of(expression));
}

Value Fuser::materialize(const Value& value) {
  Expression expression = value.expression;
  if (const Leaf* leaf = expression.only_leaf(); leaf != nullptr && leaf->dense(expression.space)) {
    run_producers(expression);
    return {value.spec, std::move(expression), false, value.trace};
  }
  expression.simplify();
  const std::size_t hash = hash_of(expression);
  auto [entry, end] = stored_.equal_range(hash);
  while (entry != end && entry->second.first != expression) ++entry;
  const View temporary = entry != end
                             ? entry->second.second
                             : planner_.temporary({value.spec.dtype, {kernels::volume(expression.space)}});
  if (entry == end) {
    store(value, temporary);
    stored_.emplace(hash, std::pair(std::move(expression), temporary));
  }
  Value result = loaded(temporary, {kernels::volume(value.spec.shape)});
  result.spec.shape = value.spec.shape;
  return result;
}

Value Fuser::keep(const Value& value) {
  if (const Leaf* leaf = value.expression.only_leaf();
      leaf != nullptr && leaf->plain(value.expression.space)) {
    run_producers(value.expression);
    return value;
  }
  Expression expression = value.expression;
  expression.simplify();
  const std::vector<std::size_t> order = leading_order(*this, expression);
  if (std::ranges::is_sorted(order)) return materialize(value);
  const Shape space = expression.space;
  expression.reorder(order);
  const Shape flat{kernels::volume(space)};
  View view =
      materialize({{value.spec.dtype, flat}, expression, false, value.trace}).expression.leaves[0].view();
  const Ints strides = kernels::dense_byte_strides(expression.space, view.dtype);
  view.strides.resize(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) view.strides[order[i]] = strides[i];
  return {value.spec, kernels::load(view, space), true};
}

bool Fuser::affordable(std::span<const Leaf> leaves) const {
  const std::int64_t loads = std::ranges::count(leaves, Leaf::Kind::load, &Leaf::kind);
  const bool joined = std::ranges::count(leaves, Leaf::Kind::guard, &Leaf::kind) + 1 >= loads;
  return leaves.size() <= kMaxLeaves && loads <= (joined ? kMaxJoinedLoads : kMaxLoads) &&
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

}  // namespace wgops::fusion
