#include "ops/resample/resampling.hpp"

#include <algorithm>

#include "fusion/views.hpp"
#include "kernels/map/sources.hpp"
#include "kernels/permute/crossing.hpp"
#include "kernels/resample/resample.hpp"

namespace wgops::ops {
namespace {

using fusion::Lowering;
using fusion::Value;
using kernels::Epilogue;
using kernels::Leaf;

/// Its input and its table.
constexpr std::int64_t kResampleBindings = 2;

class Resampling final : public fusion::Producer {
 public:
  Resampling(ResizeSpec spec, Leaf input, Shape shape)
      : spec_(std::move(spec)), input_(std::move(input)), shape_(std::move(shape)) {}

  bool takes(const kernels::Planner& planner, const Epilogue& epilogue) const override {
    const kernels::Expression& map = epilogue.map;
    if (!epilogue.dense()) return false;
    const auto crossed = [&](const Leaf& leaf) { return is_crossed(leaf, map.space); };
    return map.only_leaf() != nullptr ||
           (map.element_bytes() < 8 && dtype_size(input_.dtype) < 8 &&
            std::ranges::none_of(map.leaves, crossed) && kernels::Sources(planner, map.leaves).fit() &&
            has_bindings_for(planner, epilogue, kResampleBindings));
  }

  std::int64_t run(Lowering& lowering, const Epilogue& epilogue) const override {
    plan_resample(*lowering.planner(), spec_, input_.view(), storing(epilogue.output, shape_).output,
                  epilogue.map.only_leaf() == nullptr ? &epilogue.map : nullptr);
    return input_.footprint();
  }

 private:
  ResizeSpec spec_;
  Leaf input_;
  Shape shape_;
};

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

/// Resizes a permuted load in the order of its memory, and permutes the result.
Value resample_as_stored(Lowering& lowering, const Value& input, const ResizeSpec& spec, DType dtype) {
  const std::vector<std::size_t> order = memory_order(input.expression.leaves[0]);
  ResizeSpec stored = spec;
  TensorSpec result{dtype};
  Ints back(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    stored.axes[axis] = spec.axes[order[axis]];
    result.shape.push_back(stored.axes[axis].out);
    back[order[axis]] = static_cast<std::int64_t>(axis);
  }
  Value as_stored = transpose(lowering, input, Ints(order.begin(), order.end()));
  as_stored.permuted = false;
  return transpose(lowering, resample(lowering, as_stored, stored, result), back);
}

}  // namespace

Value resample(Lowering& lowering, const Value& value, const ResizeSpec& spec, const TensorSpec& result) {
  // What a convolution has written stays channels last, for the one that follows.
  const bool produced = value.permuted && lowering.awaits_producer(value);
  Value input = aligned(lowering, produced ? lowering.keep(value) : without_widening(value, spec));
  const Leaf* leaf = input.expression.only_leaf();
  const bool strided =
      leaf != nullptr && leaf->plain(input.expression.space) && input.expression.space == input.spec.shape &&
      std::ranges::all_of(leaf->axes, [](const kernels::Walk& walk) { return walk.stride >= 0; });
  const bool temporary = strided && leaf->slot.kind == kernels::SlotKind::temporary;
  if (strided && input.permuted && (temporary || result.elements() <= value.spec.elements()))
    return resample_as_stored(lowering, input, spec, result.dtype);
  if (!strided || input.permuted) input = aligned(lowering, lowering.materialize(input));
  lowering.run_producers(input.expression);
  return lowering.produce(std::make_shared<Resampling>(spec, input.expression.leaves[0], result.shape),
                          result, input.trace);
}

}  // namespace wgops::ops
