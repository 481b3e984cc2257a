// Operators that read no tensor's elements.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/common.hpp"
#include "ops/host_operand.hpp"

namespace wgops::ops {
namespace {

Values held(const Call& call, HostTensor tensor) {
  return {call.lowering.known(std::make_shared<const HostTensor>(std::move(tensor)))};
}

/// `dtype`, or else the declared output's, or else int64 if these attributes are all integers and float32 if
/// not.
DType result_dtype(const Request& request, std::initializer_list<std::string_view> numbers) {
  if (const std::optional<DType> dtype = get_dtype(request.attributes, "dtype")) return *dtype;
  if (!request.outputs.empty()) return request.outputs[0].dtype;
  const bool whole = std::ranges::all_of(numbers, [&](std::string_view name) {
    const auto found = request.attributes.find(name);
    return found != request.attributes.end() && (std::holds_alternative<std::int64_t>(found->second) ||
                                                 std::holds_alternative<Ints>(found->second));
  });
  return whole ? DType::int64 : DType::float32;
}

HostTensor shape_tensor(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  const auto bound = [&](std::string_view name, std::int64_t usual) {
    const std::int64_t axis = get_int(request.attributes, name).value_or(usual);
    return std::clamp<std::int64_t>(axis < 0 ? axis + std::ssize(shape) : axis, 0, std::ssize(shape));
  };
  const std::int64_t start = bound("start", 0);
  HostTensor tensor({DType::int64, {std::max<std::int64_t>(bound("end", std::ssize(shape)) - start, 0)}});
  for (std::int64_t i = 0; i < tensor.spec.shape[0]; ++i) tensor.set_bits(i, shape[start + i]);
  return tensor;
}

HostTensor constant_tensor(const Request& request) {
  std::vector<std::string_view> given;
  for (const auto& [name, value] : request.attributes) {
    if (name.starts_with("value")) given.push_back(name);
  }
  if (given.size() != 1) fail("got the values {}, but takes one", given);
  const std::string_view name = given[0];
  DType dtype = name.starts_with("value_int") ? DType::int64 : DType::float32;
  if (name == "value" || request.attributes.contains("dtype")) dtype = result_dtype(request, {name});
  HostTensor tensor = to_tensor(request.attributes, name, dtype);
  const Attribute& value = request.attributes.find(name)->second;
  const bool listed = std::holds_alternative<Ints>(value) || std::holds_alternative<Floats>(value);
  const TensorSpec spec{dtype,
                        get_ints(request.attributes, "shape").value_or(listed ? tensor.spec.shape : Shape{})};
  if (spec.elements() != tensor.spec.elements())
    fail("{} has {} numbers, but shape is {}", name, tensor.spec.elements(), spec.shape);
  tensor.spec = spec;
  return tensor;
}

Specs infer_constant_of_shape(const Request& request) {
  const TensorSpec spec{result_dtype(request, {"value"}), required_ints(request, "input")};
  get_element(request.attributes, "value", spec.dtype);
  return {spec};
}

/// The bits of start, limit and delta.
std::array<std::uint64_t, 3> range_numbers(const Request& request, DType dtype) {
  const auto number = [&](std::string_view name) {
    const std::optional<std::uint64_t> bits = get_element(request.attributes, name, dtype);
    if (!bits) fail("{} is missing", name);
    if (!std::isfinite(decode(dtype, *bits)))
      fail("{} is {}, but must be finite", name, decode(dtype, *bits));
    return *bits;
  };
  return {number("start"), number("limit"), number("delta")};
}

Specs infer_range(const Request& request) {
  const DType dtype = result_dtype(request, {"start", "limit", "delta"});
  if (dtype == DType::boolean) fail<Unsupported>("dtype is bool, which has no arithmetic");
  const auto [start, limit, delta] = range_numbers(request, dtype);
  if (decode(dtype, delta) == 0) fail("delta is 0");
  double count = 0;
  if (is_float(dtype)) {
    count = std::ceil((decode(dtype, limit) - decode(dtype, start)) / decode(dtype, delta));
  } else {
    const __int128 step = whole_value(dtype, delta);
    const __int128 steps =
        (whole_value(dtype, limit) - whole_value(dtype, start) + step - (step > 0 ? 1 : -1)) / step;
    count = static_cast<double>(steps);
  }
  if (count > static_cast<double>(kMaxTensorBytes))
    fail<Unsupported>("start, limit and delta give {} elements, past the limit of a tensor", count);
  return {{dtype, {static_cast<std::int64_t>(std::max(count, 0.0))}}};
}

Values lower_range(const Call& call) {
  const TensorSpec& spec = call.result();
  const auto [start, limit, delta] = range_numbers(call.request, spec.dtype);
  if (spec.dtype == DType::float64 && !call.lowering.computes_float64())
    fail<Unsupported>("dtype is float64, which WebGPU has no arithmetic for");
  const TensorSpec wide{is_float(spec.dtype) && spec.dtype != DType::float64 ? DType::float32 : spec.dtype,
                        spec.shape};
  const fusion::Value index = cast(call.lowering, fusion::coordinates(spec.shape, {1}, 0), wide.dtype);
  const fusion::Value distance =
      apply(call.lowering, "mul", wide, {index, fusion::filled({spec.dtype}, delta)});
  return {apply(call.lowering, "add", spec, {distance, fusion::filled({spec.dtype}, start)})};
}

}  // namespace

Operators generator_operators() {
  const AttributeInfo dtype{
      "dtype",
      "a dtype's name (default: the declared output's, or else int64 or float32, as the numbers are)"};
  return {
      {.id = "ai.onnx.Shape",
       .summary = "A tensor's extents.",
       .dtypes = "all",
       .inputs = {{.name = "data", .alias = "x", .summary = "only its shape counts", .spec_only = true}},
       .outputs = {{"shape", "y", "int64, of rank 1"}},
       .attributes = {{"start", "integer: the first axis (default 0)"},
                      {"end", "integer: the axis to stop at (default: the rank)"}},
       .infer = [](const Request& request) { return Specs{shape_tensor(request).spec}; },
       .lower = [](const Call& call) { return held(call, shape_tensor(call.request)); }},
      {.id = "ai.onnx.Constant",
       .summary = "A tensor from one of its attributes.",
       .dtypes = "all",
       .outputs = {{"output", "y", "those numbers"}},
       .attributes = {{"value", "a number, or a list of them"},
                      {"value_float", "a float32"},
                      {"value_floats", "a list of them"},
                      {"value_int", "an int64"},
                      {"value_ints", "a list of them"},
                      dtype,
                      {"shape", "integers (default: a scalar, or rank 1 for a list)"}},
       .infer = [](const Request& request) { return Specs{constant_tensor(request).spec}; },
       .lower = [](const Call& call) { return held(call, constant_tensor(call.request)); }},
      {.id = "ai.onnx.ConstantOfShape",
       .summary = "A tensor full of one number.",
       .dtypes = "all",
       .outputs = {{"output", "y", "of that shape"}},
       .attributes = {{"input", "integers: the shape", true},
                      {"value", "a number (default 0, as float32)"},
                      dtype},
       .infer = infer_constant_of_shape,
       .lower =
           [](const Call& call) {
             return Values{fusion::filled(
                 call.result(),
                 get_element(call.request.attributes, "value", call.result().dtype).value_or(0))};
           }},
      {.id = "ai.onnx.Range",
       .summary = "start + i * delta, for each i that stays short of limit.",
       .dtypes = "float32, float16, bfloat16 and integers",
       .outputs = {{"output", "y", "rank 1"}},
       .attributes = {{.name = "start", .summary = "a number", .is_operand = true, .gives_dtype = true},
                      {"limit", "a number", true},
                      {"delta", "a number, not 0", true},
                      dtype,
                      {"stash_type", "ignored: floats are always computed in float32"}},
       .infer = infer_range,
       .lower = lower_range},
      {.id = "wgops.Iota",
       .outputs = {{"output"}},
       .attributes = {{"count"}},
       .infer =
           [](const Request& request) {
             return Specs{{DType::int32, {get_int(request.attributes, "count").value()}}};
           },
       .lower =
           [](const Call& call) {
             return Values{
                 as_dtype(call.lowering, fusion::coordinates(call.result().shape, {1}, 0), DType::int32)};
           }},
  };
}

}  // namespace wgops::ops
