#pragma once

#include <optional>
#include <string_view>

#include "ops/operator.hpp"

/// Checks and steps that several operators share.
namespace wgops::ops {

using fusion::Value;

/// Each file's operators, for the registry.
using Operators = std::vector<Operator>;

inline Operand optional_operand(std::string_view name, std::string_view summary) {
  return {.name = name, .summary = summary, .optional = true};
}

/// NumPy's rules. Nothing if they do not broadcast.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);
/// Of all the request's inputs. Throws, naming them, if they do not broadcast.
Shape broadcast_inputs(const Request& request);
/// Of the inputs that are given.
void check_same_dtype(const Request& request);
/// Throws unless the input is float32, float16 or bfloat16.
void check_float(const Request& request, std::size_t input);
/// A request's dtypes are valid for the host, which works out shapes, and may still be wrong for the GPU.
void check_computable(const Call& call);
/// Throws unless the input, if it is given, has this shape.
void check_shape(const Request& request, std::size_t input, const Shape& shape);
/// Throws unless the input, if it is given, broadcasts to this shape.
void check_broadcasts(const Request& request, std::size_t input, const Shape& shape);
inline constexpr std::string_view kFloatDTypes = "float32, float16, bfloat16";

/// A position from an axis that may count from the end.
std::size_t resolve_axis(std::string_view name, std::int64_t axis, std::size_t rank);
/// The same for a list, in which none may come twice.
std::vector<std::size_t> resolve_axes(std::string_view name, const Ints& axes, std::size_t rank);
/// The attribute `axis`, as a position in the first input.
std::size_t first_input_axis(const Request& request, std::int64_t usual = 0);
/// Throws if it is absent.
Ints required_ints(const Request& request, std::string_view name);
/// From a dtype's name, or from ONNX's number for it.
std::optional<DType> get_dtype(const Attributes& attributes, std::string_view name);

/// A scalar operand, wherever it is, if it is given.
std::optional<fusion::Value> scalar_operand(const Call& call, std::string_view name, DType dtype);
fusion::Value float_constant(double value);
/// A function of `kernels::Step` on arguments that broadcast together, with a result of `dtype`.
Value compute(fusion::Lowering& lowering, std::string_view function, DType dtype, Values arguments);
/// Unlike a Cast, it adds no step if the dtype is right already.
Value as_dtype(fusion::Lowering& lowering, Value value, DType dtype);

}  // namespace wgops::ops
