#include <cmath>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "ops/product/contraction.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

constexpr std::string_view kProductDTypes = "float32, float16, bfloat16, and integers of 32 and 64 bits";

void check_product_dtype(const Request& request) {
  check_same_dtype(request);
  const DType dtype = request.inputs[0].dtype;
  if (is_float(dtype)) return check_float(request, 0);
  if (!is_integer(dtype) || dtype_size(dtype) < 4)
    fail("A is {}, but the dtypes are {}", dtype_name(dtype), kProductDTypes);
}

/// A vector is a row on the left and a column on the right.
std::pair<Shape, Shape> as_matrices(const Request& request) {
  Shape a = request.inputs[0].shape;
  Shape b = request.inputs[1].shape;
  if (a.empty() || b.empty()) fail("A is {} and B is {}, but neither may be a scalar", a, b);
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  return {a, b};
}

Specs infer_matmul(const Request& request) {
  check_product_dtype(request);
  const Shape& given_a = request.inputs[0].shape;
  const Shape& given_b = request.inputs[1].shape;
  const auto [a, b] = as_matrices(request);
  if (a.back() != b[b.size() - 2])
    fail("A {} has {} columns, but B {} has {} rows", given_a, a.back(), given_b, b[b.size() - 2]);
  std::optional<Shape> shape = broadcast_shapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  if (!shape) fail("the batches of A {} and B {} do not broadcast", given_a, given_b);
  if (given_a.size() > 1) shape->push_back(a[a.size() - 2]);
  if (given_b.size() > 1) shape->push_back(b.back());
  return {{request.inputs[0].dtype, *shape}};
}

template <bool kWhole>
Values lower_matmul(const Call& call) {
  const auto [a, b] = as_matrices(call.request);
  // An int8 reaches half as far as the other dtypes.
  const std::int64_t reach =
      std::ranges::count(call.request.inputs, DType::int8, &TensorSpec::dtype) > 0 ? 128 : 255;
  Value sums =
      matrix_product(call.lowering, reshape(call.inputs[0], a), reshape(call.inputs[1], b),
                     kWhole ? whole_summing(ceil_div(a.back() * reach, 255)) : kernels::Summing::real);
  return list_of(reshape(as_dtype(call.lowering, std::move(sums), call.result().dtype), call.result().shape));
}

Shape gemm_operand(const Request& request, std::size_t input) {
  const Shape& shape = request.inputs[input].shape;
  if (shape.size() != 2)
    fail("{} is {}, but must be a matrix", "AB"[input], to_string(request.inputs[input]));
  const bool transposed = get_int(request.attributes, input == 0 ? "transA" : "transB").value_or(0) != 0;
  return transposed ? Shape{shape[1], shape[0]} : shape;
}

Specs infer_gemm(const Request& request) {
  check_product_dtype(request);
  const Shape a = gemm_operand(request, 0);
  const Shape b = gemm_operand(request, 1);
  if (a[1] != b[0])
    fail("A {} has {} columns, but B {} has {} rows, after transA and transB", request.inputs[0].shape, a[1],
         request.inputs[1].shape, b[0]);
  for (const std::string_view name : {"alpha", "beta"}) {
    const double value = get_float(request.attributes, name).value_or(1);
    if (is_integer(request.inputs[0].dtype) && value != std::trunc(value))
      fail<Unsupported>("{} is {}, but must be whole for {}", name, value,
                        dtype_name(request.inputs[0].dtype));
  }
  check_broadcasts(request, 2, {a[0], b[1]});
  return {{request.inputs[0].dtype, {a[0], b[1]}}};
}

Values lower_gemm(const Call& call) {
  fusion::Lowering& lowering = call.lowering;
  const Attributes& attributes = call.request.attributes;
  const auto operand = [&](std::size_t input, std::string_view flag) {
    const Value& value = call.inputs[input];
    if (value.spec.elements() == 0) return reshape(value, gemm_operand(call.request, input));
    return get_int(attributes, flag).value_or(0) != 0 ? transpose(lowering, value, {1, 0}) : value;
  };
  const Value a = operand(0, "transA");
  Value sums = matrix_product(lowering, a, operand(1, "transB"));
  const DType wide = sums.spec.dtype;
  const auto scaled = [&](const Value& value, std::string_view name) {
    const double factor = get_float(attributes, name).value_or(1);
    if (factor == 1) return value;
    if (is_float(wide)) return compute(lowering, "mul", wide, {value, float_constant(factor)});
    const Value whole = cast(lowering, fusion::filled({DType::int64}, encode(DType::int64, factor)), wide);
    return compute(lowering, "mul", wide, {value, whole});
  };
  sums = scaled(sums, "alpha");
  if (call.input(2) != nullptr && get_float(attributes, "beta").value_or(1) != 0)
    sums = compute(lowering, "add", wide, {sums, scaled(*call.input(2), "beta")});
  return {as_dtype(lowering, sums, call.result().dtype)};
}

}  // namespace

Operators matmul_operators() {
  const std::vector<std::string_view> variants{"matmul_tiled", "matmul_split", "matmul_stream"};
  return {
      {.id = "ai.onnx.MatMul",
       .summary = "The matrix product, as NumPy's. Floats are summed in float32, and integers wrap.",
       .dtypes = kProductDTypes,
       .inputs = {{"A", "a", "(..., M, K), or (K)"}, {"B", "b", "(..., K, N), or (K)"}},
       .outputs = {{"Y", "y", "(..., M, N), with the batches broadcast together"}},
       .variants = variants,
       .infer = infer_matmul,
       .lower = lower_matmul<false>,
       .has_kernel = true,
       .folds = false},
      // Of whole numbers from -255 to 255, as int8, uint8 or float16.
      {.id = "wgops.WholeMatMul",
       .inputs = {{"A"}, {"B"}},
       .outputs = {{"Y"}},
       .lower = lower_matmul<true>,
       .decompose =
           [](Decomposition& terms) {
             return Terms{node("MatMul", {terms.input(0).to(DType::int32), terms.input(1).to(DType::int32)})};
           },
       .has_kernel = true},
      {.id = "ai.onnx.Gemm",
       .summary = "alpha * A B + beta * C, in float32 and rounded once.",
       .dtypes = kProductDTypes,
       .inputs = {{"A", "a", "(M, K)"},
                  {"B", "b", "(K, N)"},
                  {.name = "C", .alias = "c", .summary = "broadcasts to (M, N)", .optional = true}},
       .outputs = {{"Y", "y", "(M, N)"}},
       .attributes = {{"alpha", "float (default 1); whole for integers"},
                      {"beta", "likewise"},
                      {"transA", "1 transposes A first (default 0)"},
                      {"transB", "1 transposes B first (default 0)"}},
       .variants = variants,
       .infer = infer_gemm,
       .lower = lower_gemm,
       .has_kernel = true,
       .folds = false},
  };
}

}  // namespace wgops::ops
