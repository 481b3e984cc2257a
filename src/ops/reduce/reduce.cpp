// The ten Reduce operators, ArgMax and ArgMin.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "ops/reduce/folding.hpp"

namespace wgops::ops {
namespace {

using fusion::Lowering;
using kernels::Fold;

/// A reduction of a value that is not empty. Floats may come back as float32.
using Reducer = Value (*)(Lowering&, const Value&, const Axes&);

Axes reduced_axes(const Request& request) {
  const std::size_t rank = request.inputs[0].shape.size();
  Axes axes = resolve_axes("axes", get_ints(request.attributes, "axes").value_or(Ints{}), rank);
  if (!get_flag(request.attributes, "noop_with_empty_axes") && axes.empty()) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  return axes;
}

Shape reduced_shape(const Request& request, const Axes& axes) {
  const bool keeps = !request.attributes.contains("keepdims") || get_flag(request.attributes, "keepdims");
  const Shape& shape = request.inputs[0].shape;
  Shape result;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool reduced = std::ranges::count(axes, axis) > 0;
    if (!reduced || keeps) result.push_back(reduced ? 1 : shape[axis]);
  }
  return result;
}

void check_reduced_dtype(const Request& request, bool takes_bool, bool on_host) {
  const DType dtype = request.inputs[0].dtype;
  if (is_float(dtype) && !on_host) check_float(request, 0);
  if (dtype == DType::boolean && !takes_bool) fail("data is bool, but must be numbers");
}

Value unary(Lowering& lowering, std::string_view function, const Value& x) {
  return apply(lowering, function, x.spec, {x});
}

Value as_float(Lowering& lowering, const Value& x) {
  return as_dtype(lowering, x, is_float(x.spec.dtype) ? widened(x.spec.dtype) : DType::float32);
}

template <Fold Function>
Value reduce_by(Lowering& lowering, const Value& x, const Axes& axes) {
  return fold_axes(lowering, x, axes, {Function});
}

/// Integers are summed in 64 bits, where the result is more than a wrapped sum.
Value widest(Lowering& lowering, const Value& x) {
  if (is_float(x.spec.dtype)) return x;
  return as_dtype(lowering, x, is_signed_integer(x.spec.dtype) ? DType::int64 : DType::uint64);
}

Value reduce_mean(Lowering& lowering, const Value& x, const Axes& axes) {
  const Value sum = fold_axes(lowering, widest(lowering, x), axes, {});
  const std::uint64_t count = x.spec.elements() / sum.spec.elements();
  return apply(lowering, "div", sum.spec,
               {sum, fusion::filled({sum.spec.dtype}, encode(sum.spec.dtype, static_cast<double>(count)))});
}

Value reduce_l1(Lowering& lowering, const Value& x, const Axes& axes) {
  return fold_axes(lowering, unary(lowering, "abs", x), axes, {});
}

Value reduce_squares(Lowering& lowering, const Value& x, const Axes& axes) {
  const Value stored = lowering.awaits_producer(x) ? lowering.keep(x) : x;
  const DType dtype = is_float(x.spec.dtype) ? widened(x.spec.dtype) : x.spec.dtype;
  return fold_axes(lowering, compute(lowering, "mul", dtype, {stored, stored}), axes, {});
}

Value reduce_l2(Lowering& lowering, const Value& x, const Axes& axes) {
  Value root =
      unary(lowering, "sqrt", as_float(lowering, reduce_squares(lowering, widest(lowering, x), axes)));
  if (is_float(x.spec.dtype)) return root;
  // A GPU's root of a square may fall just short of it.
  return compute(lowering, "mul", DType::float32, {root, float_constant(1 + 0x1p-22)});
}

Value reduce_log_sum(Lowering& lowering, const Value& x, const Axes& axes) {
  return unary(lowering, "log", as_float(lowering, fold_axes(lowering, widest(lowering, x), axes, {})));
}

Value reduce_log_sum_exp(Lowering& lowering, const Value& x, const Axes& axes) {
  const auto [greatest, rest] = fold_coefficients(
      lowering, is_float(x.spec.dtype) ? x : as_float(lowering, x), axes, {Fold::log_softmax});
  return apply(lowering, "select", greatest.spec,
               {compute(lowering, "is_positive_inf", DType::boolean, {greatest}), greatest,
                apply(lowering, "add", greatest.spec, {greatest, rest})});
}

/// `of_nothing` is the result for an empty set.
Operator reduction(std::string_view id, std::string_view summary, Reducer reducer, double of_nothing) {
  const bool orders = id.ends_with("Max") || id.ends_with("Min");
  const bool folds = reducer != reduce_log_sum_exp;
  return {.id = id,
          .summary = summary,
          .dtypes = orders ? "all but float64" : "float32, float16, bfloat16 and integers",
          .inputs = {{"data", "x", "any rank"}},
          .outputs = {{"reduced", "y", "the shape of data, less those axes"}},
          .attributes = {{"axes", "integers (default: all)", true},
                         {"keepdims", "1 (default) keeps each reduced axis, with the extent 1"},
                         {"noop_with_empty_axes", "1 makes no axes mean none (default 0)"}},
          .variants = {"reduce_rows", "reduce_columns"},
          .infer =
              [orders, folds](const Request& request) {
                check_reduced_dtype(request, orders, folds);
                return Specs{{request.inputs[0].dtype, reduced_shape(request, reduced_axes(request))}};
              },
          .lower =
              [reducer, of_nothing](const Call& call) {
                check_computable(call);
                const TensorSpec& result = call.result();
                if (call.inputs[0].spec.elements() == 0) {
                  const bool unset = result.dtype == DType::boolean && of_nothing < 0;
                  return Values{fusion::filled(result, unset ? 0 : encode(result.dtype, of_nothing))};
                }
                const Value reduced = reducer(call.lowering, call.inputs[0], reduced_axes(call.request));
                return Values{reshape(as_dtype(call.lowering, reduced, result.dtype), result.shape)};
              },
          .has_kernel = true,
          .folds = folds};
}

Specs infer_arg(const Request& request) {
  check_reduced_dtype(request, false, false);
  get_flag(request.attributes, "select_last_index");
  const std::size_t axis = first_input_axis(request);
  const TensorSpec result{DType::int64, reduced_shape(request, {axis})};
  const std::int64_t extent = request.inputs[0].shape[axis];
  if (extent == 0 && result.elements() > 0)
    fail("data is {}, so axis {} has no element", to_string(request.inputs[0]), axis);
  if (extent >> 32 != 0)
    fail<Unsupported>("axis {} has {} elements, past the limit of 2^32 - 1", axis, extent);
  return {result};
}

Value lower_arg(const Call& call, Fold fold) {
  Lowering& lowering = call.lowering;
  const Axes axes{first_input_axis(call.request)};
  const bool last = get_flag(call.request.attributes, "select_last_index");
  Value x = call.inputs[0];
  if (dtype_size(x.spec.dtype) == 8) {
    // A rank has 32 bits, so this looks for the element that equals the best.
    x = lowering.keep(x);
    const Value best =
        lowering.keep(fold_axes(lowering, x, axes, {fold == Fold::arg_max ? Fold::max : Fold::min}));
    x = compute(lowering, "equal", DType::boolean, {x, best});
    fold = Fold::arg_max;
  }
  Value position = cast(lowering, fold_axes(lowering, x, axes, {fold, 0, last}), DType::uint32);
  if (!last)
    position = apply(lowering, "sub", position.spec, {fusion::filled({DType::uint32}, 0xffffffff), position});
  return reshape(cast(lowering, position, DType::int64), call.result().shape);
}

Operator arg(std::string_view id, std::string_view summary, Fold fold) {
  return {.id = id,
          .summary = summary,
          .dtypes = "float32, float16, bfloat16 and integers",
          .inputs = {{"data", "x", "any rank but 0"}},
          .outputs = {{"reduced", "y", "int64, of the shape of data less that axis"}},
          .attributes = {{"axis", "integer (default 0)"},
                         {"keepdims", "1 (default) keeps the axis, with the extent 1"},
                         {"select_last_index", "1 takes the last of a tie (default 0: the first)"}},
          .variants = {"reduce_rows", "reduce_columns"},
          .infer = infer_arg,
          .lower = [fold](const Call& call) { return Values{lower_arg(call, fold)}; },
          .has_kernel = true,
          .folds = false};
}

}  // namespace

Operators reduce_operators() {
  return {
      reduction("ai.onnx.ReduceSum", "The sum. Floats are summed in float32, and integers wrap.",
                reduce_by<Fold::add>, 0),
      reduction("ai.onnx.ReduceMean", "The mean. Integers round toward zero.", reduce_mean, NAN),
      reduction("ai.onnx.ReduceProd", "The product.", reduce_by<Fold::mul>, 1),
      reduction("ai.onnx.ReduceMax", "The greatest, or NaN if any is.", reduce_by<Fold::max>, -HUGE_VAL),
      reduction("ai.onnx.ReduceMin", "The least, or NaN if any is.", reduce_by<Fold::min>, HUGE_VAL),
      reduction("ai.onnx.ReduceL1", "The sum of the magnitudes.", reduce_l1, 0),
      reduction("ai.onnx.ReduceL2", "The root of the sum of the squares.", reduce_l2, 0),
      reduction("ai.onnx.ReduceSumSquare", "The sum of the squares.", reduce_squares, 0),
      reduction("ai.onnx.ReduceLogSum", "The logarithm of the sum.", reduce_log_sum, -HUGE_VAL),
      reduction("ai.onnx.ReduceLogSumExp",
                "The logarithm of the sum of the exponentials, which do not overflow.", reduce_log_sum_exp,
                -HUGE_VAL),
      arg("ai.onnx.ArgMax", "The position of the greatest, or of a NaN if there is one.", Fold::arg_max),
      arg("ai.onnx.ArgMin", "The position of the least, or of a NaN if there is one.", Fold::arg_min),
  };
}

}  // namespace wgops::ops
