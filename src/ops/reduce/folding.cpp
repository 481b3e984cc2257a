#include "ops/reduce/folding.hpp"

#include <algorithm>
#include <numeric>

#include "core/dtype.hpp"
#include "fusion/views.hpp"
#include "kernels/map/sources.hpp"
#include "kernels/permute/crossing.hpp"

namespace wgops::ops {
namespace {

using fusion::Lowering;
using kernels::Epilogue;
using kernels::Expression;
using kernels::Fold;

/// The output, and the partial results or the coefficients.
constexpr std::int64_t kFoldBindings = 2;

class Reducing final : public fusion::Producer {
 public:
  explicit Reducing(kernels::Reduction reduction) : reduction_(std::move(reduction)) {}

  bool takes(const kernels::Planner& planner, const Epilogue& epilogue) const override {
    return epilogue.dense() &&
           has_bindings_for(planner, epilogue, kernels::Sources(planner, reduction_.input.leaves).bindings());
  }

  std::int64_t run(Lowering& lowering, const Epilogue& epilogue) const override {
    plan_reduce(*lowering.planner(), reduction_, epilogue);
    return reduction_.input.footprint();
  }

 private:
  kernels::Reduction reduction_;
};

/// Whether a reduction can evaluate the value as it loads, with every load in one order.
bool fuses_into_loads(const Lowering& lowering, const Value& value) {
  const kernels::Planner& planner = *lowering.planner();
  Expression expression = value.expression;
  expression.reorder(leading_order(lowering, expression));
  const kernels::Sources sources(planner, expression.leaves);
  return sources.bindings() + kFoldBindings <= planner.limits().max_storage_buffers &&
         std::ranges::none_of(expression.leaves, [&](const kernels::Leaf& leaf) {
           return is_crossed(leaf, expression.space) || (leaf.lookup && !sources.fit());
         });
}

/// An expression without unit axes, in the order of its memory.
struct Arranged {
  Expression expression;
  std::vector<bool> folded;
  /// The aligned value's space, and for each of the expression's axes its position there.
  Shape space;
  Axes places;

  /// The value whose elements lie densely in `stored`, in this order. Folded axes are gone if `kept_only`.
  Value restored(Value stored, const Shape& shape, bool kept_only) const {
    kernels::View view = stored.expression.leaves[0].view();
    view.strides.assign(space.size(), 0);
    Shape own = space;
    std::int64_t stride = view.element_bytes();
    for (std::size_t axis = places.size(); axis-- > 0;) {
      if (kept_only && folded[axis]) own[places[axis]] = 1;
      view.strides[places[axis]] = stride;
      stride *= own[places[axis]];
    }
    return {{view.dtype, shape}, kernels::load(view, own), !std::ranges::is_sorted(places), stored.trace};
  }
};

Arranged arrange(Lowering& lowering, const Value& given, const Axes& axes, bool in_memory_order) {
  // A leading axis, so that a scalar has a space too.
  Shape shape = given.spec.shape;
  shape.insert(shape.begin(), 1);
  const Value value = aligned(lowering, reshape(given, shape));
  const Axes starts = axis_starts(value);
  Arranged result{value.expression, {}, value.expression.space};
  std::vector<bool> folded(result.space.size());
  for (const std::size_t axis : axes) {
    for (std::size_t own = starts[axis + 1]; own < starts[axis + 2]; ++own) folded[own] = true;
  }
  Axes order = leading_order(lowering, value.expression);
  if (!in_memory_order) {
    // The folded axes keep their order, and take the places that folded axes have.
    std::size_t next = 0;
    for (std::size_t& axis : order) {
      if (!folded[axis]) continue;
      while (!folded[next]) ++next;
      axis = next++;
    }
  }
  const auto units =
      std::ranges::stable_partition(order, [&](std::size_t axis) { return result.space[axis] > 1; });
  const std::size_t rank = std::max<std::size_t>(order.size() - units.size(), 1);
  result.expression.reorder(order);
  result.expression.space.resize(rank);
  for (kernels::Leaf& leaf : result.expression.leaves) leaf.axes.resize(rank);
  result.places.assign(order.begin(), order.begin() + static_cast<std::ptrdiff_t>(rank));
  for (const std::size_t place : result.places) result.folded.push_back(folded[place]);
  return result;
}

/// The widened value, which reads no producer's result.
Value ready_to_fold(Lowering& lowering, const Value& value) {
  const DType dtype = widened(value.spec.dtype);
  Value wide = as_dtype(lowering, value, dtype);
  if (!lowering.awaits_producer(wide) && fuses_into_loads(lowering, wide)) return wide;
  return as_dtype(lowering, lowering.keep(value), dtype);
}

Shape folded_shape(Shape shape, const Axes& axes) {
  for (const std::size_t axis : axes) shape[axis] = 1;
  return shape;
}

/// The host has a few numbers, and takes them one by one.
Value fold_on_host(Lowering& lowering, Value value, const Axes& axes, Fold fold) {
  constexpr std::array<std::string_view, 4> kFunctions{"add", "mul", "max", "min"};
  value = lowering.materialize(as_dtype(lowering, value, widened(value.spec.dtype)));
  for (const std::size_t axis : axes) {
    Value sum = slice(lowering, value, axis, {0, 1});
    for (std::int64_t i = 1; i < value.spec.shape[axis]; ++i) {
      sum = lowering.materialize(apply(lowering, kFunctions.at(static_cast<std::size_t>(fold)), sum.spec,
                                       {sum, slice(lowering, value, axis, {i, 1})}));
    }
    value = sum;
  }
  return value;
}

/// The problem and the epilogue in one space, if their axes nest.
bool align(kernels::Normalization& problem, Epilogue& epilogue) {
  const Shape space = problem.input.space;
  if (!epilogue.align(space) || !problem.input.refine(epilogue.space())) return false;
  const Ints marks =
      kernels::spread_strides({problem.folded.begin(), problem.folded.end()}, space, epilogue.space());
  problem.folded.assign(marks.begin(), marks.end());
  return true;
}

}  // namespace

DType widened(DType dtype) {
  if (is_float(dtype) && dtype != DType::float64) return DType::float32;
  if (dtype_size(dtype) >= 4) return dtype;
  return is_signed_integer(dtype) ? DType::int32 : DType::uint32;
}

Value fold_axes(Lowering& lowering, const Value& value, const Axes& axes, const Folding& folding) {
  if (lowering.planner() == nullptr) return fold_on_host(lowering, value, axes, folding.fold);
  const bool ranks = folding.fold == Fold::arg_max || folding.fold == Fold::arg_min;
  const Value input = ready_to_fold(lowering, value);
  const Arranged arranged = arrange(lowering, input, axes, !ranks);
  Axes order(arranged.places.size());
  std::iota(order.begin(), order.end(), 0);
  const auto last =
      std::ranges::stable_partition(order, [&](std::size_t axis) { return !arranged.folded[axis]; });
  kernels::Reduction reduction{folding.fold, arranged.expression, order.size() - last.size(), folding.epsilon,
                               folding.last_of_ties};
  reduction.input.reorder(order);
  const TensorSpec result{reduction.result_dtype(), {kernels::volume(reduction.kept())}};
  return arranged.restored(
      lowering.produce(std::make_shared<Reducing>(std::move(reduction)), result, input.trace),
      folded_shape(value.spec.shape, axes), true);
}

std::pair<Value, Value> fold_coefficients(Lowering& lowering, const Value& value, const Axes& axes,
                                          const Folding& folding) {
  Value shift = fold_axes(lowering, value, axes, folding);
  shift.spec.dtype = shift.expression.leaves[0].dtype = shift.expression.steps[0].dtype = DType::float32;
  Value factor = shift;
  factor.expression.leaves[0].offset += 4;
  return {shift, factor};
}

Value normalize(Lowering& lowering, const Value& value, const Axes& axes, const Folding& folding) {
  const Value input = ready_to_fold(lowering, value);
  const Arranged arranged = arrange(lowering, input, axes, true);
  const kernels::Normalization problem{folding.fold, arranged.expression, arranged.folded, folding.epsilon};
  const TensorSpec result{DType::float32, {kernels::volume(value.spec.shape)}};
  return arranged.restored(
      lowering.produce(std::make_shared<Normalizing>(problem, input.trace), result, input.trace),
      value.spec.shape, false);
}

bool Normalizing::takes(const kernels::Planner& planner, const Epilogue& epilogue) const {
  kernels::Normalization own = problem;
  Epilogue stores = epilogue;
  return epilogue.dense() && align(own, stores) &&
         has_bindings_for(planner, epilogue, kernels::Sources(planner, problem.input.leaves).bindings() + 1);
}

std::int64_t Normalizing::run(Lowering& lowering, const Epilogue& epilogue) const {
  kernels::Normalization own = problem;
  Epilogue stores = epilogue;
  align(own, stores);
  plan_normalize(*lowering.planner(), own, stores);
  return own.input.footprint();
}

}  // namespace wgops::ops
