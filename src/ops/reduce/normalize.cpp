// Softmax, and the norms that take their statistics from their input.
#include "ops/reduce/normalize.hpp"

#include <numeric>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "ops/reduce/folding.hpp"

namespace wgops::ops {
namespace {

using kernels::Fold;

const std::vector<std::string_view> kNormalizeVariants{"normalize_rows", "normalize_held",
                                                       "normalize_passes"};
const AttributeInfo kEpsilon{"epsilon", "float, added under the root (default 1e-5)"};
const AttributeInfo kStashType{"stash_type", "ignored: the statistics are always float32"};

Axes axes_from(std::size_t first, const TensorSpec& spec) {
  Axes axes(spec.shape.size() - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Folding with_epsilon(const Request& request, Fold fold) {
  return {fold, static_cast<float>(get_float(request.attributes, "epsilon").value_or(1e-5))};
}

/// normalized * scale + bias, rounded once.
Value scale_and_shift(const Call& call, Value normalized, const Value& scale, const Value* bias) {
  normalized = compute(call.lowering, "mul", bias != nullptr ? DType::float32 : call.result().dtype,
                       {normalized, scale});
  return bias != nullptr ? apply(call.lowering, "add", call.result(), {normalized, *bias}) : normalized;
}

Axes softmax_axes(const Request& request) {
  const std::size_t axis = first_input_axis(request, -1);
  return get_flag(request.attributes, "coerce_2d") ? axes_from(axis, request.inputs[0]) : Axes{axis};
}

Operator softmax(std::string_view id, std::string_view summary, Fold fold) {
  return {.id = id,
          .summary = summary,
          .dtypes = kFloatDTypes,
          .inputs = {{"input", "x", "any rank but 0"}},
          .outputs = {{"output", "y", "the shape of input"}},
          .attributes = {{"axis", "integer (default -1)"},
                         {"coerce_2d", "1 takes all axes from that one on together, as opsets before 13 do"}},
          .variants = kNormalizeVariants,
          .infer =
              [](const Request& request) {
                check_float(request, 0);
                softmax_axes(request);
                return request.inputs;
              },
          .lower =
              [fold](const Call& call) {
                const Value shares =
                    normalize(call.lowering, call.inputs[0], softmax_axes(call.request), {fold});
                return list_of(as_dtype(call.lowering, shares, call.result().dtype));
              },
          .has_kernel = true,
          .folds = false};
}

/// Returns the shape of the statistics.
Shape check_layer_norm(const Request& request) {
  Shape shape = request.inputs[0].shape;
  for (std::size_t input = 0; input < request.inputs.size(); ++input) {
    if (input < 2 || is_given(request, input)) check_float(request, input);
    check_broadcasts(request, input, shape);
  }
  with_epsilon(request, Fold::rms);
  for (const std::size_t axis : axes_from(first_input_axis(request, -1), request.inputs[0])) shape[axis] = 1;
  return shape;
}

Specs infer_layer_norm(const Request& request) {
  const TensorSpec statistics{DType::float32, check_layer_norm(request)};
  return {request.inputs[0], statistics, statistics};
}

Values lower_layer_norm(const Call& call) {
  const Specs& outputs = call.request.outputs;
  const Value& x = call.inputs[0];
  if (x.spec.elements() == 0) {
    const Value undefined = fusion::filled(outputs.back(), encode(DType::float32, NAN));
    return {x, undefined, undefined};
  }
  const Axes axes = axes_from(first_input_axis(call.request, -1), x.spec);
  const Folding folding = with_epsilon(call.request, Fold::standardize);
  const Value y =
      scale_and_shift(call, normalize(call.lowering, x, axes, folding), call.inputs[1], call.input(2));
  if (outputs.size() == 1) return {y};
  const auto [mean, inverse_deviation] = fold_coefficients(call.lowering, x, axes, folding);
  return {y, mean, inverse_deviation};
}

Specs infer_rms_norm(const Request& request) {
  check_layer_norm(request);
  return {{request.inputs[1].dtype, request.inputs[0].shape}};
}

Values lower_rms_norm(const Call& call) {
  const Axes axes = axes_from(first_input_axis(call.request, -1), call.inputs[0].spec);
  const Value normalized =
      normalize(call.lowering, call.inputs[0], axes, with_epsilon(call.request, Fold::rms));
  return {scale_and_shift(call, normalized, call.inputs[1], nullptr)};
}

/// InstanceNormalization has a group for each channel.
std::int64_t count_groups(const Request& request) {
  const TensorSpec& x = request.inputs[0];
  if (x.shape.size() < 2) fail("the input is {}, but must be (N, C, ...)", to_string(x));
  if (get_operator(request.op).name() == "InstanceNormalization") return x.shape[1];
  const std::optional<std::int64_t> groups = get_int(request.attributes, "num_groups");
  if (!groups) fail("num_groups is missing");
  if (*groups < 1 || x.shape[1] % *groups != 0)
    fail("num_groups is {}, but must divide the {} channels", *groups, x.shape[1]);
  return *groups;
}

Specs infer_group_norm(const Request& request) {
  const std::int64_t groups = count_groups(request);
  check_float(request, 0);
  check_same_dtype(request);
  with_epsilon(request, Fold::rms);
  for (const std::size_t input : {1, 2}) {
    if (request.inputs[input].shape != Shape{groups})
      check_shape(request, input, {request.inputs[0].shape[1]});
  }
  return {request.inputs[0]};
}

Values lower_group_norm(const Call& call) {
  const Shape& shape = call.result().shape;
  const std::int64_t groups = count_groups(call.request);
  const Shape grouped{shape[0], groups, shape[1] / groups, kernels::volume({shape.begin() + 2, shape.end()})};
  const auto by_group = [&](const Value& value) {
    return reshape(value, {groups, value.spec.shape[0] / groups, 1});
  };
  const Value normalized = normalize(call.lowering, reshape(call.inputs[0], grouped), {2, 3},
                                     with_epsilon(call.request, Fold::standardize));
  const Value scaled = compute(call.lowering, "mul", DType::float32, {normalized, by_group(call.inputs[1])});
  return {
      reshape(compute(call.lowering, "add", call.result().dtype, {scaled, by_group(call.inputs[2])}), shape)};
}

Axes listed_axes(const Request& request) {
  return resolve_axes("axes", required_ints(request, "axes"), request.inputs[0].shape.size());
}

}  // namespace

const Operator& spelled_out_norm() {
  static const Operator op{
      .id = "wgops.Normalization",
      .inputs = {{"X"}},
      .outputs = {{"Y"}},
      .attributes = {{"axes"}, {"epsilon"}, {"centered"}},
      .infer =
          [](const Request& request) {
            listed_axes(request);
            return request.inputs;
          },
      .lower =
          [](const Call& call) {
            const Fold fold = get_flag(call.request.attributes, "centered") ? Fold::standardize : Fold::rms;
            const Value y = normalize(call.lowering, call.inputs[0], listed_axes(call.request),
                                      with_epsilon(call.request, fold));
            return list_of(as_dtype(call.lowering, y, call.result().dtype));
          },
      .has_kernel = true,
      .folds = false};
  return op;
}

Operators normalize_operators() {
  const AttributeInfo axis{"axis",
                           "integer: the first of the axes that are normalised together (default -1)"};
  const auto norm = [](Operator op) {
    op.dtypes = kFloatDTypes;
    op.variants = kNormalizeVariants;
    op.has_kernel = true;
    op.folds = false;
    return op;
  };
  return {
      softmax("ai.onnx.Softmax", "Each exponential's share of their sum along an axis.", Fold::softmax),
      softmax("ai.onnx.LogSoftmax", "The logarithm of Softmax.", Fold::log_softmax),
      norm({.id = "ai.onnx.LayerNormalization",
            .summary = "(X - mean) / sqrt(variance + epsilon) * Scale + B, over the last axes.",
            .inputs = {{"X", "x", "any rank but 0"},
                       {"Scale", "scale", "broadcasts to X"},
                       {.name = "B", .alias = "b", .summary = "likewise", .optional = true}},
            .outputs = {{"Y", "y", "the shape of X"},
                        {.name = "Mean",
                         .alias = "mean",
                         .summary = "float32, with the extent 1 on those axes",
                         .optional = true},
                        {.name = "InvStdDev", .alias = "invStdDev", .summary = "likewise", .optional = true}},
            .attributes = {axis, kEpsilon, kStashType},
            .infer = infer_layer_norm,
            .lower = lower_layer_norm}),
      norm({.id = "ai.onnx.RMSNormalization",
            .summary = "X / sqrt(mean square + epsilon) * scale, over the last axes.",
            .inputs = {{"X", "x", "any rank but 0"}, {"scale", "", "broadcasts to X"}},
            .outputs = {{"Y", "y", "the shape of X, and the dtype of scale"}},
            .attributes = {axis, kEpsilon, kStashType},
            .infer = infer_rms_norm,
            .lower = lower_rms_norm}),
      norm({.id = "ai.onnx.InstanceNormalization",
            .summary = "As LayerNormalization, over each channel of each image.",
            .inputs = {{"input", "x", "(N, C, ...)"}, {"scale", "", "(C)"}, {"B", "b", "(C)"}},
            .outputs = {{"output", "y", "the shape of input"}},
            .attributes = {kEpsilon},
            .infer = infer_group_norm,
            .lower = lower_group_norm}),
      norm({.id = "ai.onnx.GroupNormalization",
            .summary = "As LayerNormalization, over each group of channels of each image.",
            .inputs = {{"X", "x", "(N, C, ...)"},
                       {"scale", "", "(C), or one for each group as before opset 21"},
                       {"bias", "", "likewise"}},
            .outputs = {{"Y", "y", "the shape of X"}},
            .attributes = {{"num_groups", "integer that divides C"}, kEpsilon, kStashType},
            .infer = infer_group_norm,
            .lower = lower_group_norm}),
  };
}

}  // namespace wgops::ops
