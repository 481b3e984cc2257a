#include <array>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/quantized/blocks.hpp"

namespace wgops::ops {
namespace {

/// The values of the sixteen codes, as bitsandbytes defines them.
constexpr std::array<double, 16> kFloat4{0, 0.0625 / 12,  8.0 / 12,  1,  4.0 / 12,  0.5,  2.0 / 12,  0.25,
                                         0, -0.0625 / 12, -8.0 / 12, -1, -4.0 / 12, -0.5, -2.0 / 12, -0.25};
constexpr std::array<double, 16> kNormalFloat4{-1,
                                               -0.6961928009986877,
                                               -0.5250730514526367,
                                               -0.39491748809814453,
                                               -0.28444138169288635,
                                               -0.18477343022823334,
                                               -0.09105003625154495,
                                               0,
                                               0.07958029955625534,
                                               0.16093020141124725,
                                               0.24611230194568634,
                                               0.33791524171829224,
                                               0.44070982933044434,
                                               0.5626170039176941,
                                               0.7229568362236023,
                                               1};

/// By selections, which fuse where a Gather would store its indices.
Term decoded(Term codes, std::span<const double> values) {
  if (values.size() == 1) return codes.owner->number(DType::float32, values[0]);
  const std::size_t half = values.size() / 2;
  return where((codes & half) > 0, decoded(codes, values.last(half)), decoded(codes, values.first(half)));
}

Terms matmul_bnb4(Decomposition& terms) {
  const Term a = terms.float_input(0);
  const std::int64_t depth = terms.at_least("K", 1);
  const std::int64_t columns = terms.at_least("N", 1);
  const std::int64_t block = block_attribute(terms);
  terms.check_dtype(1, {DType::uint8});
  for (const auto& [input, count] :
       {std::pair(1, ceil_div(depth * columns, 2)), {2, ceil_div(depth * columns, block)}}) {
    if (terms.input(input).elements() != count) check_shape(terms.request, input, {count});
  }
  const Term codes =
      unpack_bits(terms.input(1).along(0, 2), 4).reversed(1).flat().slice(0, 0, depth * columns);
  const Term values = decoded(codes, terms.flag("quant_type") ? kNormalFloat4 : kFloat4) *
                      repeat_blocks(terms.float_input(2).flat().floats(), 0, block, depth * columns);
  const Term weights = values.reshape({columns, depth});
  if (!terms.flag("transB", true)) return {node("MatMul", {a, weights.to(a.dtype())})};
  if (a.rank() == 0 || a.extent(-1) != depth) fail("A is {}, but K is {}", to_string(a.spec()), depth);
  if (a.elements() != depth) return {node("MatMul", {a, weights.to(a.dtype()).transpose({1, 0})})};
  // One row meets each weight once, so none is stored.
  Shape shape = a.shape();
  shape.back() = columns;
  return {(a.flat().floats() * weights).reduce("ReduceSum", {1}).to(a.dtype()).reshape(shape)};
}

}  // namespace

Operators bnb4_operators() {
  return {{.id = "com.microsoft.MatMulBnb4",
           .summary = "A times a matrix of bitsandbytes' 4-bit codes.",
           .dtypes = kFloatDTypes,
           .inputs = {{"A", "a", "(..., K)"},
                      {"B", "b", "uint8: N by K codes, the high one of each byte first"},
                      {"absmax", "", "a scale for each block of codes"}},
           .outputs = {{"Y", "y", "(..., N)"}},
           .attributes = {{"K", "integer"},
                          {"N", "integer"},
                          {"block_size", "a power of two from 16 on"},
                          {"quant_type", "0 for FP4, and 1 for NF4"},
                          {"transB", "0 multiplies by the N by K matrix itself (default 1)"},
                          {"training_mode", "ignored"}},
           .variants = {"matmul_tiled", "reduce_rows"},
           .decompose = matmul_bnb4,
           .has_kernel = true}};
}

}  // namespace wgops::ops
