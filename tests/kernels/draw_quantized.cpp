#include "core/shape.hpp"
#include "kernels/draw.hpp"
#include "kernels/view.hpp"

namespace wgops::test {
namespace {

void draw_matmul_nbits(Draw& d) {
  const std::int64_t bits = d.random.pick({4, 4, 4, 8, 2});
  const std::int64_t block = d.random.pick({16, 32, 32, 64, 128});
  const bool halves = d.random.one_in(3);
  if (halves) d.real = DType::float16;
  const std::int64_t depth = d.coin() ? block * d.few(8) : round_up(d.few(600), halves ? 8 : 1);
  const std::int64_t rows = halves ? 16 + d.rest(depth) : (d.coin() ? d.few(3) : d.rest(depth));
  const std::int64_t columns = d.rest(std::max(depth / 2, rows));
  const std::int64_t blocks = ceil_div(depth, block);
  d.add({1, rows, depth});
  d.add(DType::uint8, {columns, blocks, block * bits / 8});
  d.add({columns, blocks});
  if (d.random.one_in(4)) {
    d.add({columns, blocks});
  } else {
    d.add(DType::uint8, {columns, ceil_div<std::int64_t>(blocks * bits, 8)}, d.coin());
  }
  d.add(DType::int32, {depth}, d.random.one_in(8));
  d.add({columns}, d.coin());
  d.set({{"K", depth},
         {"N", columns},
         {"bits", bits},
         {"block_size", block},
         {"accuracy_level", halves ? 4 : 0}});
}

void draw_matmul_bnb4(Draw& d) {
  const std::int64_t depth = 2 * d.few(100);
  const std::int64_t columns = d.rest(depth);
  d.add({d.coin() ? 1 : d.rest(std::max(depth, columns)), depth});
  d.add(DType::uint8, {depth * columns / 2});
  d.add({ceil_div<std::int64_t>(depth * columns, 32)});
  d.set({{"K", depth}, {"N", columns}, {"block_size", 32}, {"quant_type", d.bit()}});
}

void draw_gather_blocks(Draw& d) {
  const std::int64_t bits = d.random.pick({2, 4, 8});
  const std::int64_t blocks = d.few(5);
  const std::int64_t rows = d.rest(32 * blocks);
  d.add(DType::uint8, {rows, 4 * bits * blocks});
  d.add(d.index(), {d.few(2), d.rest(64 * blocks)});
  d.add({rows, blocks});
  d.add(DType::uint8, {rows, ceil_div<std::int64_t>(blocks * bits, 8)}, d.coin());
  d.set({{"bits", bits}, {"block_size", 32}});
}

void draw_linear(Draw& d) {
  const bool quantizes = d.request.op == "QuantizeLinear";
  const DType levels = d.random.pick({DType::uint8, DType::int8, DType::int16, DType::int4, DType::uint4});
  const Shape x = d.shape(d.few(3));
  const std::int64_t axis = d.few(std::ssize(x)) - 1;
  const std::int64_t block = d.few(40);
  Shape blocked = x;
  blocked[axis] = ceil_div(x[axis], block);
  const std::int64_t kind = d.few(3);
  const Shape scale = kind == 1 ? Shape{} : kind == 2 ? Shape{x[axis]} : blocked;
  d.add(quantizes ? d.real : levels, x);
  d.add(scale);
  d.add(levels, scale, d.coin());
  d.set({{"axis", axis}, {"block_size", kind == 3 ? block : 0}});
}

/// Makes integers of the two factors, with zero points, and for a QLinear operator with scales.
void quantize_factors(Draw& d, const Shape& by_column) {
  const Shape a = d.request.inputs[0].shape;
  const Shape b = d.request.inputs[1].shape;
  const DType left = d.byte();
  const DType right = d.byte();
  const Shape points = d.coin() ? by_column : Shape{};
  d.request.inputs.clear();
  if (d.request.op.ends_with("Integer")) {
    d.request.inputs = {{left, a}, {right, b}};
    d.add(left, {}, d.coin());
    d.add(right, points, d.coin());
    return;
  }
  const DType scale = DType::float32;
  d.request.inputs = {{left, a},       {scale, {}},     {left, {}},  {right, b},
                      {scale, points}, {right, points}, {scale, {}}, {left, {}}};
}

void draw_integer_matmul(Draw& d) {
  d.start_as("MatMul");
  const Shape b = d.request.inputs[1].shape;
  quantize_factors(d, b.size() == 2 ? Shape{b[1]} : Shape{});
}

void draw_integer_conv(Draw& d) {
  d.start_as("Conv");
  const Shape filters{d.request.inputs[1].shape[0]};
  quantize_factors(d, filters);
  if (d.request.op != "ConvInteger") d.add(DType::int32, filters, d.coin());
}

}  // namespace

Draws quantized_draws() {
  return {{"MatMulNBits", draw_matmul_nbits},
          {"MatMulBnb4", draw_matmul_bnb4},
          {"GatherBlockQuantized", draw_gather_blocks},
          {"QuantizeLinear", draw_linear},
          {"DequantizeLinear", draw_linear},
          {"DynamicQuantizeLinear", [](Draw& d) { d.add(DType::float32, d.shape(d.few(3))); }},
          {"MatMulInteger", draw_integer_matmul},
          {"QLinearMatMul", draw_integer_matmul},
          {"ConvInteger", draw_integer_conv},
          {"QLinearConv", draw_integer_conv},
          {"com.microsoft.QLinearConv", draw_integer_conv}};
}

}  // namespace wgops::test
