#include "ops/common.hpp"

#include <algorithm>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "ops/host_operand.hpp"

namespace wgops::ops {

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape shape = a;
  if (b.size() > a.size()) shape.insert(shape.begin(), b.size() - a.size(), 1);
  auto extent = shape.end() - std::ssize(b);
  for (const std::int64_t own : b) {
    if (*extent == 1) *extent = own;
    if (own != 1 && own != *extent) return {};
    ++extent;
  }
  return shape;
}

Shape broadcast_inputs(const Request& request) {
  std::optional<Shape> shape = Shape{};
  for (const TensorSpec& input : request.inputs) {
    if (shape) shape = broadcast_shapes(*shape, input.shape);
  }
  if (shape) return *shape;
  std::vector<std::string> all;
  all.reserve(request.inputs.size());
  for (const TensorSpec& input : request.inputs)
    all.push_back(
        fmt::format("{} {}", operand_name(get_operator(request.op).inputs, all.size()), input.shape));
  fail("the shapes of {} and {} do not broadcast", fmt::join(all.begin(), all.end() - 1, ", "), all.back());
}

void check_same_dtype(const Request& request) {
  for (std::size_t i = 1; i < request.inputs.size(); ++i) {
    if (request.inputs[i].dtype == request.inputs[0].dtype) continue;
    const std::vector<Operand>& operands = get_operator(request.op).inputs;
    if (operand_at(operands, i).optional && !is_given(request, i)) continue;
    fail("{} is {}, but {} is {}", operand_name(operands, 0), dtype_name(request.inputs[0].dtype),
         operand_name(operands, i), dtype_name(request.inputs[i].dtype));
  }
}

void check_float(const Request& request, std::size_t input) {
  const DType dtype = request.inputs[input].dtype;
  if (is_float(dtype) && dtype != DType::float64) return;
  const std::string name = operand_name(get_operator(request.op).inputs, input);
  if (dtype != DType::float64) fail("{} is {}, but the dtypes are {}", name, dtype_name(dtype), kFloatDTypes);
  fail<Unsupported>("{} is float64, which WebGPU has no arithmetic for: Cast it to float32", name);
}

void check_computable(const Call& call) {
  for (std::size_t input = 0; input < call.inputs.size() && !call.lowering.computes_float64(); ++input) {
    if (call.inputs[input].spec.dtype != DType::float64) continue;
    fail<Unsupported>("{} is float64, which WebGPU has no arithmetic for: Cast it to float32",
                      operand_name(get_operator(call.request.op).inputs, input));
  }
}

void check_shape(const Request& request, std::size_t input, const Shape& shape) {
  if (input >= request.inputs.size() || request.inputs[input].shape == shape) return;
  const Operand& operand = get_operator(request.op).inputs[input];
  if (operand.optional && !is_given(request, input)) return;
  fail("{} is {}, but its shape must be {}", operand.name, to_string(request.inputs[input]), shape);
}

void check_broadcasts(const Request& request, std::size_t input, const Shape& shape) {
  if (input >= request.inputs.size() || broadcast_shapes(request.inputs[input].shape, shape) == shape) return;
  const Operand& operand = get_operator(request.op).inputs[input];
  if (operand.optional && !is_given(request, input)) return;
  fail("{} is {}, which does not broadcast to {}", operand.name, to_string(request.inputs[input]), shape);
}

std::size_t resolve_axis(std::string_view name, std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) fail("{} is {}, but the rank is {}", name, axis, rank);
  return axis < 0 ? axis + count : axis;
}

std::vector<std::size_t> resolve_axes(std::string_view name, const Ints& axes, std::size_t rank) {
  std::vector<std::size_t> positions;
  for (const std::int64_t axis : axes) {
    const bool valid = axis >= -static_cast<std::int64_t>(rank) && axis < static_cast<std::int64_t>(rank);
    const std::size_t position =
        resolve_axis(valid ? "" : fmt::format("one of {} {}", name, axes), axis, rank);
    if (std::ranges::count(positions, position) > 0) fail("{} {} names axis {} twice", name, axes, position);
    positions.push_back(position);
  }
  return positions;
}

std::size_t first_input_axis(const Request& request, std::int64_t usual) {
  return resolve_axis("axis", get_int(request.attributes, "axis").value_or(usual),
                      request.inputs[0].shape.size());
}

Ints required_ints(const Request& request, std::string_view name) {
  std::optional<Ints> values = get_ints(request.attributes, name);
  if (!values) fail("{} is missing", name);
  return std::move(*values);
}

std::optional<DType> get_dtype(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return {};
  if (const auto* word = std::get_if<std::string>(&found->second))
    return with_context(name, [&] { return parse_dtype(*word); });
  const std::int64_t number = get_int(attributes, name).value();
  if (const std::optional<DType> dtype = dtype_of_onnx(number)) return dtype;
  fail<Unsupported>("{} is {}, which is ONNX's number for no dtype of wgops", name, number);
}

std::optional<fusion::Value> scalar_operand(const Call& call, std::string_view name, DType dtype) {
  if (const auto found = call.scalars.find(name); found != call.scalars.end()) {
    const TensorSpec& spec = found->second.spec;
    if (spec.dtype != dtype || spec.elements() != 1)
      fail("{} is {}, but must be one {}", name, to_string(spec), dtype_name(dtype));
    return reshape(found->second, {});
  }
  const std::optional<std::uint64_t> bits = get_element(call.request.attributes, name, dtype);
  return bits ? std::optional(fusion::filled({dtype}, *bits)) : std::nullopt;
}

fusion::Value float_constant(double value) {
  return fusion::filled({DType::float32}, encode(DType::float32, value));
}

Value compute(fusion::Lowering& lowering, std::string_view function, DType dtype, Values arguments) {
  TensorSpec result{dtype};
  for (const Value& argument : arguments)
    result.shape = broadcast_shapes(result.shape, argument.spec.shape).value();
  return apply(lowering, function, result, std::move(arguments));
}

Value as_dtype(fusion::Lowering& lowering, Value value, DType dtype) {
  if (value.spec.dtype == dtype) return value;
  return cast(lowering, value, dtype);
}

}  // namespace wgops::ops
