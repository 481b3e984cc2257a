#include "ops/product/contraction.hpp"

#include <algorithm>
#include <numeric>

#include "core/dtype.hpp"
#include "fusion/views.hpp"

namespace wgops::ops {
namespace {

using fusion::Lowering;
using kernels::Expression;
using kernels::Leaf;

bool is_single_float(DType dtype) { return is_float(dtype) && dtype != DType::float64; }

/// The loads over one space: the batch, the rows, the columns and the depth. Nothing if their axes do not
/// nest.
std::optional<kernels::Product> as_product(Lowering& lowering, const Value& a, const Value& b, Shape all) {
  const std::int64_t depth = all.back();
  Shape a_shape = a.spec.shape;
  a_shape.insert(a_shape.end() - 1, 1);
  Shape b_shape = b.spec.shape;
  b_shape.insert(b_shape.end() - 2, 1);
  std::vector<Expression> parts = fusion::list_of(broadcast(lowering, reshape(a, a_shape), all).expression,
                                                  broadcast(lowering, reshape(b, b_shape), all).expression);
  if (!fusion::unify(parts)) return {};
  all = {kernels::volume(all) / depth, depth};
  if (!parts[0].refine(all) || !parts[1].refine(all)) return {};
  kernels::Product product{parts[0].space,
                           parts[0].space.size(),
                           {parts[0].leaves[0].view()},
                           kernels::Factor{parts[1].leaves[0].view()}};
  for (std::int64_t covered = 1; covered < depth;) covered *= product.space[--product.result_axes];
  return product;
}

/// One load, whose last axis has one stride.
Value in_memory(Lowering& lowering, Value value, std::size_t depth_axis) {
  return lowering.keep(aligned(lowering, std::move(value), depth_axis));
}

}  // namespace

bool Contraction::takes(const kernels::Planner& planner, const kernels::Epilogue& epilogue) const {
  kernels::Epilogue own = epilogue;
  return own.align(product.result()) && product_takes(planner, product, own);
}

std::int64_t Contraction::run(Lowering& lowering, const kernels::Epilogue& epilogue) const {
  kernels::Epilogue own = epilogue;
  std::ignore = own.align(product.result());
  plan_product(*lowering.planner(), product, own);
  const auto bytes = [&](const kernels::Factor& factor) {
    const kernels::ByteRange range = factor.range(product.space);
    return std::min(load_leaf(factor.view, product.space).footprint(), range.end - range.begin);
  };
  return bytes(product.a) + (product.b ? bytes(*product.b) : 0);
}

Value loadable(const Value& value, Values& scales) {
  const Expression& expression = value.expression;
  const auto leaf_at = [&](std::size_t step) {
    return expression.steps[step].function.empty() ? &expression.leaves[expression.steps[step].leaf]
                                                   : nullptr;
  };
  if (expression.only_leaf() != nullptr) return value;
  Values found;
  std::size_t at = expression.steps.size() - 1;
  while (leaf_at(at) == nullptr) {
    const kernels::Step& step = expression.steps[at];
    const auto constant = std::ranges::find_if(step.arguments, [&](std::size_t argument) {
      return leaf_at(argument) != nullptr && leaf_at(argument)->kind == Leaf::Kind::constant;
    });
    if (step.function == "cast" && step.dtype == DType::float32) {
      at = step.arguments[0];
    } else if (step.function == "mul" && constant != step.arguments.end()) {
      // A factor far from 1 may be there to keep the sum in range.
      const Leaf& factor = *leaf_at(*constant);
      const double size = std::abs(decode(factor.dtype, factor.bits));
      if (!(size >= 0x1p-10 && size <= 0x1p10)) return value;
      found.push_back(fusion::filled({factor.dtype}, factor.bits));
      at = step.arguments[constant == step.arguments.begin() ? 1 : 0];
    } else {
      return value;
    }
    if (!is_single_float(expression.steps[at].dtype)) return value;
  }
  scales.insert(scales.end(), found.begin(), found.end());
  return {{expression.steps[at].dtype, value.spec.shape}, expression.up_to(at), value.permuted, value.trace};
}

Value matrix_product(Lowering& lowering, const Value& a, const Value& b, kernels::Summing summing) {
  const std::size_t rank = b.spec.shape.size();
  const std::int64_t depth = a.spec.shape.back();
  const bool in_floats = is_float(a.spec.dtype) || summing == kernels::Summing::exact;
  TensorSpec result{summing == kernels::Summing::whole ? DType::int32
                    : in_floats                        ? DType::float32
                                                       : a.spec.dtype,
                    broadcast_shapes({a.spec.shape.begin(), a.spec.shape.end() - 2},
                                     {b.spec.shape.begin(), b.spec.shape.end() - 2})
                        .value()};
  result.shape.insert(result.shape.end(), {*(a.spec.shape.end() - 2), b.spec.shape.back()});
  if (depth == 0) return fusion::filled(result, 0);

  Values scales;
  const auto operand = [&](const Value& value, std::size_t depth_axis) {
    // A producer scales and rounds as it stores, at no cost.
    return in_memory(lowering, lowering.awaits_producer(value) ? value : loadable(value, scales), depth_axis);
  };
  Ints swapped(rank);
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  Value left = operand(a, a.spec.shape.size() - 1);
  Value right = transpose(lowering, operand(b, rank - 2), swapped);
  Shape all = result.shape;
  all.push_back(depth);
  std::optional<kernels::Product> product = as_product(lowering, left, right, all);
  if (!product) product = as_product(lowering, lowering.materialize(left), lowering.materialize(right), all);
  product->summing = summing;

  Value sums = lowering.produce(std::make_shared<Contraction>(std::move(*product)), result,
                                lowering.join(a.trace, b.trace));
  for (const Value& scale : scales) sums = apply(lowering, "mul", result, {sums, scale});
  return sums;
}

}  // namespace wgops::ops
