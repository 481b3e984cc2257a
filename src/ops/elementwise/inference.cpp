// Operators that are maps once a model has been trained.
#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "ops/common.hpp"
#include "ops/host_operand.hpp"

namespace wgops::ops {
namespace {

bool is_training(const Request& request) {
  return get_element(request.attributes, "training_mode", DType::int64).value_or(0) != 0;
}

Specs infer_batch_norm(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  if (is_training(request)) fail<Unsupported>("training_mode is 1, but wgops only infers");
  if (shape.empty()) fail("X is {}, but must be (N, C, ...)", to_string(request.inputs[0]));
  get_float(request.attributes, "epsilon");
  for (std::size_t input = 0; input < request.inputs.size(); ++input) {
    check_float(request, input);
    if (input > 0) check_shape(request, input, {shape.size() > 1 ? shape[1] : 1});
  }
  return {request.inputs[0]};
}

Values lower_batch_norm(const Call& call) {
  const auto step = [&](std::string_view function, Values arguments) {
    return compute(call.lowering, function, DType::float32, std::move(arguments));
  };
  const auto by_channel = [&](const Value& value) {
    Shape shape = value.spec.shape;
    shape.resize(std::max<std::size_t>(call.result().shape.size() - 1, 1), 1);
    return reshape(value, shape);
  };
  const Value epsilon = float_constant(get_float(call.request.attributes, "epsilon").value_or(1e-5));
  const Value gain = step("div", {call.inputs[1], step("sqrt", {step("add", {call.inputs[4], epsilon})})});
  const Value scaled =
      step("mul", {step("sub", {call.inputs[0], by_channel(call.inputs[3])}), by_channel(gain)});
  return {apply(call.lowering, "add", call.result(), {scaled, by_channel(call.inputs[2])})};
}

Specs infer_dropout(const Request& request) {
  if (is_training(request) && get_element(request.attributes, "ratio", DType::float32) != 0)
    fail<Unsupported>("training_mode is 1 and ratio is not 0, but wgops only infers");
  return {request.inputs[0], {DType::boolean, request.inputs[0].shape}};
}

Values lower_dropout(const Call& call) {
  if (call.scalars.contains("training_mode"))
    fail<Unsupported>("training_mode is no constant, but wgops only infers");
  return {call.inputs[0], fusion::filled({DType::boolean, call.result().shape}, 1)};
}

}  // namespace

Operators inference_operators() {
  return {
      {.id = "ai.onnx.BatchNormalization",
       .summary = "(X - input_mean) / sqrt(input_var + epsilon) * scale + B, for each channel.",
       .dtypes = kFloatDTypes,
       .inputs = {{"X", "", "(N, C, ...)"},
                  {"scale", "", "(C)"},
                  {"B", "", "(C)"},
                  {"input_mean", "mean", "(C)"},
                  {"input_var", "var", "(C)"}},
       .outputs = {{"Y", "", "the shape of X"}},
       .attributes = {{"epsilon", "float (default 1e-5)"},
                      {"momentum", "ignored: it is for training"},
                      {"training_mode", "must be 0"}},
       .infer = infer_batch_norm,
       .lower = lower_batch_norm},
      {.id = "ai.onnx.Dropout",
       .summary = "The tensor as it is, since nothing is dropped in inference.",
       .dtypes = "all",
       .inputs = {{"data", "x", "any rank"}},
       .outputs = {{"output", "y", "the same elements"},
                   {.name = "mask", .summary = "bool, all true", .optional = true}},
       .attributes = {{"ratio", "a number, which only training reads", true, true},
                      {"training_mode", "must be a constant 0, unless ratio is", true, true},
                      {"seed", "ignored"}},
       .infer = infer_dropout,
       .lower = lower_dropout},
  };
}

}  // namespace wgops::ops
