#include "ops/attention/weighted_sum.hpp"

#include <algorithm>

#include "core/attributes.hpp"
#include "fusion/views.hpp"
#include "ops/product/contraction.hpp"
#include "ops/reduce/folding.hpp"

namespace wgops::ops {
namespace {

using kernels::Matrices;

class Attending final : public fusion::Producer {
 public:
  explicit Attending(kernels::Attention problem) : problem_(std::move(problem)) {}

  bool takes(const kernels::Planner& planner, const kernels::Epilogue& epilogue) const override {
    return attention_takes(planner, problem_, epilogue);
  }

  std::int64_t run(fusion::Lowering& lowering, const kernels::Epilogue& epilogue) const override {
    plan_attention(*lowering.planner(), problem_, epilogue);
    std::int64_t bytes = problem_.scores.footprint();
    for (const Matrices* matrices : {&problem_.queries, &problem_.keys, &problem_.values})
      bytes += load_leaf(matrices->view, matrices->space).footprint();
    return bytes;
  }

 private:
  kernels::Attention problem_;
};

/// How many of the first axes make up `batch` points.
std::optional<std::size_t> axes_of_batch(const Shape& space, std::int64_t batch) {
  std::size_t count = 0;
  std::int64_t covered = 1;
  while (covered < batch) covered *= space[count++];
  return covered == batch ? std::optional(count) : std::nullopt;
}

/// Nothing unless the factor stands still along the axes from `begin` up to `end`, which it then loses.
std::optional<Matrices> without_axes(const kernels::Product& product, const kernels::Factor& factor,
                                     std::size_t batch_axes, std::size_t begin, std::size_t end) {
  Matrices matrices{factor.view, product.space, batch_axes};
  for (std::size_t axis = begin; axis < end; ++axis) {
    if (product.space[axis] > 1 && factor.follows(axis)) return {};
    matrices.space[axis] = 1;
  }
  return matrices;
}

/// Fills in the queries and the keys, if the product's results are the batches, queries and keys of `grid`.
bool take_product(const kernels::Product& product, const Shape& grid, kernels::Attention& problem) {
  const auto batch_axes = axes_of_batch(product.space, grid[0]);
  const std::size_t key_axis = product.result_axes - 1;
  if (product.windowed || product.space.size() != key_axis + 2 || product.space[key_axis] != grid[2] ||
      !batch_axes || *batch_axes > key_axis || !is_float(product.a.view.dtype))
    return false;
  const auto left = without_axes(product, product.a, *batch_axes, key_axis, key_axis + 1);
  const auto right = without_axes(product, *product.b, *batch_axes, *batch_axes, key_axis);
  if (!left || !right) return false;
  problem.queries = *left;
  problem.keys = *right;
  return true;
}

Request product_request(const Request& request) { return {.op = "MatMul", .inputs = request.inputs}; }

Values lower_spelled_out(const Call& call) {
  fusion::Lowering& lowering = call.lowering;
  const Value& scores = call.inputs[0];
  const DType dtype = scores.spec.dtype;
  const bool nan_to_zero = get_flag(call.request.attributes, "nan_to_zero");
  const std::size_t axis = first_input_axis(call.request, -1);
  const bool coerced = get_flag(call.request.attributes, "coerce_2d");
  if (axis + 1 == scores.spec.shape.size()) {
    if (const auto fused = fused_attention(lowering, scores, call.inputs[1], {.nan_to_zero = nan_to_zero}))
      return list_of(as_dtype(lowering, *fused, dtype));
  }
  Value weights = scores;
  if (scores.spec.elements() > 0) {
    Axes axes{axis};
    while (coerced && axes.back() + 1 < scores.spec.shape.size()) axes.push_back(axes.back() + 1);
    weights = as_dtype(lowering, normalize(lowering, scores, axes, {kernels::Fold::softmax}), dtype);
    if (nan_to_zero) {
      weights = compute(
          lowering, "select", dtype,
          {compute(lowering, "is_nan", DType::boolean, {weights}), fusion::filled({dtype}, 0), weights});
    }
  }
  Request product = product_request(call.request);
  product.outputs = call.request.outputs;
  return get_operator("MatMul").lower({product, lowering, {weights, call.inputs[1]}});
}

}  // namespace

std::optional<Value> fused_attention(fusion::Lowering& lowering, const Value& scores, const Value& values,
                                     const kernels::Weighting& weighting) {
  const Shape& shape = scores.spec.shape;
  const kernels::Planner& planner = *lowering.planner();
  if (shape.size() < 2 || values.spec.shape.size() < 2 || scores.spec.elements() == 0 ||
      values.spec.elements() == 0)
    return {};
  const std::int64_t queries = *(shape.end() - 2);
  const Shape grid{kernels::volume(shape) / (queries * shape.back()), queries, shape.back()};
  if (!attention_pays(planner, grid, values.spec.shape.back(), weighting)) return {};
  Shape value_shape = shape;
  value_shape.back() = values.spec.shape.back();
  const TensorSpec result{DType::float32, value_shape};
  *(value_shape.end() - 2) = shape.back();
  if (broadcast_shapes(value_shape, values.spec.shape) != value_shape) return {};

  // A mask of a narrow dtype's lowest number hides a row's scores only once they are rounded.
  const DType dtype = scores.spec.dtype;
  const Value wide =
      dtype == DType::float32 ? scores : cast(lowering, cast(lowering, scores, dtype), DType::float32);
  // The strides only show whether the scores lie in the product's own order.
  const Shape& space = wide.expression.space;
  const std::optional<fusion::Production> production =
      lowering.production_of(wide, {.strides = kernels::dense_byte_strides(space, DType::float32)});
  const auto* contraction =
      production ? dynamic_cast<const Contraction*>(production->producer.get()) : nullptr;
  if (contraction == nullptr || !production->epilogue.dense()) return {};
  kernels::Attention problem{.scores = production->epilogue.map, .weighting = weighting};
  if (!problem.scores.refine(grid) || !take_product(contraction->product, grid, problem)) return {};

  const Value kept = lowering.keep(aligned(lowering, values, values.spec.shape.size() - 1));
  kernels::Expression load = broadcast(lowering, kept, value_shape).expression;
  load.simplify();
  if (!load.refine({grid[0], grid[2], value_shape.back()}) || load.space.back() != value_shape.back())
    return {};
  problem.values = {load.leaves[0].view(), load.space, axes_of_batch(load.space, grid[0]).value()};
  if (!attention_fits(planner, problem)) return {};
  lowering.run_producers(problem.scores);
  return lowering.produce(std::make_shared<Attending>(std::move(problem)), result,
                          lowering.join(scores.trace, kept.trace));
}

const Operator& spelled_out_attention() {
  static const Operator op{.id = "wgops.Attention",
                           .inputs = {{"X"}, {"V"}},
                           .outputs = {{"Y"}},
                           .attributes = {{"axis"}, {"coerce_2d"}, {"nan_to_zero"}},
                           .infer =
                               [](const Request& request) {
                                 check_float(request, 0);
                                 first_input_axis(request, -1);
                                 return infer_unlabelled(get_operator("MatMul"), product_request(request));
                               },
                           .lower = lower_spelled_out,
                           .has_kernel = true,
                           .folds = false};
  return op;
}

}  // namespace wgops::ops
