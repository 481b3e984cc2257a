#include "graph/concats_in_place.hpp"

#include <algorithm>
#include <numeric>

#include "core/attributes.hpp"
#include "fusion/views.hpp"
#include "ops/common.hpp"

namespace wgops::graph {

ConcatsInPlace::ConcatsInPlace(const Network& network, const Resolved& resolved, fusion::Fuser& fuser,
                               const std::unordered_set<Id>& excluded)
    : fuser_(fuser) {
  // Whether a tensor may still be a producer's result and a map: an input or a weight never is.
  std::vector<bool> produced(network.names.size());
  const std::unordered_set<Id> outputs(network.outputs.begin(), network.outputs.end());
  for (std::size_t i = 0; i < network.nodes.size(); ++i) {
    const Node& node = network.nodes[i];
    const std::optional<Request>& request = resolved.requests[i];
    if (!request) continue;
    const auto is_produced = [&](Id id) { return produced[id]; };
    const bool concat = node.op->name() == "Concat";
    produced[node.outputs[0]] = !concat && (!node.op->folds || std::ranges::any_of(node.inputs, is_produced));
    const auto fresh = [&](Id id) {
      return produced[id] && !parts_.contains(id) && resolved.tensors[id].spec.elements() > 0;
    };
    const TensorSpec& spec = request->outputs[0];
    if (!concat || outputs.contains(node.outputs[0]) || excluded.contains(node.outputs[0]) ||
        !std::ranges::all_of(node.inputs, fresh) || spec.bytes() > fuser.planner()->limits().max_buffer_bytes)
      continue;
    const std::size_t axis =
        ops::resolve_axis("axis", get_int(request->attributes, "axis").value(), spec.shape.size());
    wholes_[node.outputs[0]] = {spec, axis, node.inputs.size()};
    std::int64_t start = 0;
    for (const Id id : node.inputs) {
      parts_.try_emplace(id, node.outputs[0], start);
      start += resolved.tensors[id].spec.shape[axis];
    }
  }
}

void ConcatsInPlace::place(Id id, fusion::Value& value) {
  const auto part = parts_.find(id);
  if (part == parts_.end() || !fuser_.awaits_producer(value)) return;
  Whole& whole = wholes_.at(part->second.whole);
  const Shape& shape = value.spec.shape;
  fusion::Value own = aligned(fuser_, value);
  if (!whole.view) {
    // An axis lies where the outermost of its run does. One of a single element keeps its place.
    const std::vector<std::size_t> leading = leading_order(fuser_, own.expression);
    const std::vector<std::size_t> starts = axis_starts(own);
    std::vector<std::size_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (std::count(shape.begin() + 1, shape.end(), 1) == 0) {
      const auto first = order.begin() + (shape[0] == 1 ? 1 : 0);
      std::ranges::sort(first, order.end(), {},
                        [&](std::size_t axis) { return std::ranges::find(leading, starts[axis]); });
    }
    whole.view = fuser_.planner()->temporary({whole.spec.dtype, kernels::reordered(whole.spec.shape, order)});
    const Ints strides = whole.view->strides;
    for (std::size_t i = 0; i < order.size(); ++i) whole.view->strides[order[i]] = strides[i];
  }
  kernels::View place = *whole.view;
  place.offset += part->second.start * place.strides[whole.axis];
  kernels::View spread = place;
  spread.strides = kernels::spread_strides(place.strides, shape, own.expression.space);
  if (place.offset % 4 != 0 || !fuser_.store_strided(own, spread)) return;
  value = fusion::loaded(place, shape);
  value.permuted = !std::ranges::is_sorted(place.strides, std::greater{});
  --whole.missing;
}

std::optional<fusion::Value> ConcatsInPlace::joined(const Node& node) const {
  const auto whole = wholes_.find(node.outputs[0]);
  if (whole == wholes_.end() || whole->second.missing > 0) return {};
  fusion::Value value = fusion::loaded(*whole->second.view, whole->second.spec.shape);
  value.permuted = !std::ranges::is_sorted(whole->second.view->strides, std::greater{});
  return value;
}

std::unordered_set<Id> ConcatsInPlace::aliased() const {
  std::unordered_map<std::uint32_t, Id> by_temporary;
  for (const auto& [id, whole] : wholes_) {
    if (whole.view) by_temporary.emplace(whole.view->slot.index, id);
  }
  std::unordered_set<Id> found;
  for (const kernels::Dispatch& dispatch : fuser_.planner()->dispatches()) {
    for (const kernels::Binding& binding : dispatch.bindings) {
      if (binding.writable && binding.slot.kind == kernels::SlotKind::temporary &&
          by_temporary.contains(binding.slot.index) &&
          std::ranges::count(dispatch.bindings, binding.slot, &kernels::Binding::slot) > 1)
        found.insert(by_temporary.at(binding.slot.index));
    }
  }
  return found;
}

bool ConcatsInPlace::store_end_to_end(const ops::Call& concat, std::size_t axis, kernels::View output) {
  const Shape& shape = concat.result().shape;
  const auto in_words = [](const fusion::Value& part) {
    return part.spec.bytes() > 0 && part.spec.bytes() % 4 == 0;
  };
  if (kernels::volume({shape.begin(), shape.begin() + static_cast<std::ptrdiff_t>(axis)}) > 1 ||
      !std::ranges::all_of(concat.inputs, in_words))
    return false;
  for (const fusion::Value& part : concat.inputs) {
    fuser_.store(part, output);
    output.offset += static_cast<std::int64_t>(part.spec.bytes());
  }
  return true;
}

bool ConcatsInPlace::store(const ops::Call& concat, kernels::View output) {
  const auto produced = [&](const fusion::Value& part) { return fuser_.awaits_producer(part); };
  const std::size_t axis = ops::first_input_axis(concat.request);
  if (std::ranges::any_of(concat.inputs, produced) && store_end_to_end(concat, axis, output)) return true;
  if (!std::ranges::all_of(concat.inputs, produced)) return false;
  std::vector<std::pair<fusion::Value, kernels::View>> parts;
  for (const fusion::Value& part : concat.inputs) {
    if (output.offset % 4 != 0) return false;
    auto& [own, place] = parts.emplace_back(aligned(fuser_, part), output);
    place.strides = kernels::spread_strides(output.strides, part.spec.shape, own.expression.space);
    output.offset += part.spec.shape[axis] * output.strides[axis];
  }
  return fuser_.store_all_strided(parts);
}

}  // namespace wgops::graph
