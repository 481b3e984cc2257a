// Operators that stand for a few others in a row.
#include "core/dtype.hpp"
#include "core/shape.hpp"
#include "kernels/draw.hpp"
#include "kernels/view.hpp"

namespace wgops::test {
namespace {

/// Adds a first input, and returns its last extent.
Shape add_rows(Draw& d) {
  d.add(d.shape(3));
  return {d.request.inputs[0].shape[2]};
}

void draw_alone(Draw& d) { d.add(d.shape(d.few(4))); }
void draw_with_row(Draw& d) { d.add(add_rows(d)); }

void draw_skip_norm(Draw& d) {
  const Shape row = add_rows(d);
  d.add(Shape(d.request.inputs[0].shape));
  d.add(row);
  for (int i = d.request.op == "SkipLayerNormalization" ? 2 : 1; i > 0; --i) d.add(row, d.coin());
  d.set({{"num_outputs", d.random.pick<std::int64_t>({1, 4})}});
}

void draw_embedding(Draw& d) {
  const std::int64_t width = d.few(70);
  const std::int64_t tokens = d.rest(2 * width);
  const bool segments = d.coin();
  d.add(DType::int32, {2, tokens});
  d.add(DType::int32, {2, tokens}, segments);
  d.add({d.rest(width), width});
  d.add({tokens + 2, width});
  d.add({2, width}, segments);
  for (int i = 0; i < 2; ++i) d.add({width});
}

void draw_group_norm(Draw& d) {
  const std::int64_t groups = d.few(4);
  const std::int64_t channels = groups * d.few(6);
  const std::int64_t width = d.rest(6 * channels);
  const bool skips = d.request.op == "SkipGroupNorm";
  const std::int64_t last = skips ? 1 : d.bit();
  const Shape x = last != 0 ? Shape{2, 3, width, channels} : Shape{2, channels, 3, width};
  d.add(x);
  for (int i = 0; i < 2; ++i) d.add({channels});
  d.add(x, skips);
  d.set({{"groups", groups}, {"activation", d.bit()}, {"channels_last", last}});
}

void draw_fused_matmul(Draw& d) {
  const std::int64_t depth = d.rest(16);
  const std::int64_t turn = d.bit();
  const std::int64_t columns = std::min<std::int64_t>(d.rest(depth), 70);
  d.add({2, d.rest(2 * std::max(depth, columns)), depth});
  d.add(turn != 0 ? Shape{columns, depth} : Shape{depth, columns});
  d.set({{"transB", turn}, {"alpha", 0.3}});
}

void draw_einsum(Draw& d) {
  const std::string equation =
      d.random.pick({"bij,bjk->bik", "ibj,kjb->kib", "ij,jk,kb->ib", "ii,ij->j", "bij->jb"});
  std::map<char, std::int64_t> extents;
  for (const char label : {'b', 'i', 'j', 'k'}) extents[label] = d.few(std::llround(std::cbrt(d.elements)));
  d.add({});
  for (const char label : equation.substr(0, equation.find('-'))) {
    if (label == ',') d.add({});
    if (label != ',') d.request.inputs.back().shape.push_back(extents[label]);
  }
  d.set({{"equation", equation}});
}

}  // namespace

Draws fused_draws() {
  return {{"BiasGelu", draw_with_row},
          {"FastGelu", draw_with_row},
          {"SimplifiedLayerNormalization", draw_with_row},
          {"com.microsoft.Gelu", draw_alone},
          {"QuickGelu", draw_alone},
          {"Shrink", draw_alone},
          {"SkipLayerNormalization", draw_skip_norm},
          {"SkipSimplifiedLayerNormalization", draw_skip_norm},
          {"EmbedLayerNormalization", draw_embedding},
          {"GroupNorm", draw_group_norm},
          {"SkipGroupNorm", draw_group_norm},
          {"FusedMatMul", draw_fused_matmul},
          {"TransposeMatMul", draw_fused_matmul},
          {"Einsum", draw_einsum},
          {"MeanVarianceNormalization", [](Draw& d) { d.add(d.shape(4)); }},
          {"GemmFastGelu", [](Draw& d) { d.start_as("MatMul"); }},
          {"FusedGemm",
           [](Draw& d) {
             d.start_as("Gemm");
             d.set({{"activation", "Relu"}});
           }},
          {"FusedConv",
           [](Draw& d) {
             d.start_as("Conv");
             d.set({{"activation", "Sigmoid"}});
           }},
          {"SwiGLU", [](Draw& d) { d.request.inputs.assign(2, {d.real, d.shape(2)}); }},
          {"BiasSoftmax",
           [](Draw& d) {
             draw_with_row(d);
             d.set({{"axis", 2}, {"is_inner_broadcast", 0}});
           }},
          {"BiasSplitGelu",
           [](Draw& d) {
             const std::int64_t width = 2 * d.few(50);
             d.request.inputs = {{d.real, {2, d.rest(2 * width), width}}, {d.real, {width}}};
           }},
          {"BitCast", [](Draw& d) {
             d.add(d.real, d.shape(d.few(3)));
             d.set({{"to", d.real == DType::float32 ? "uint32" : "int16"}});
           }}};
}

}  // namespace wgops::test
