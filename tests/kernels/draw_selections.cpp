// Operators that sort, scatter, arrange or sample.
#include "core/dtype.hpp"
#include "core/shape.hpp"
#include "kernels/draw.hpp"
#include "kernels/view.hpp"

namespace wgops::test {
namespace {

/// Adds a first input, and sets `axis` to one of its axes.
std::pair<Shape, std::int64_t> along_axis(Draw& d, DType dtype) {
  const Shape x = d.shape(d.few(3));
  const std::int64_t axis = d.few(std::ssize(x)) - 1;
  d.add(dtype, x);
  d.set({{"axis", axis}});
  return {x, axis};
}

void draw_top_k(Draw& d) {
  const auto [x, axis] = along_axis(d, d.number());
  d.set({{"K", d.coin() ? x[axis] : random_extent(d.random, x[axis])}, {"largest", d.bit()}});
}

void draw_scatter(Draw& d) {
  const std::string reduction = d.random.pick({"none", "none", "none", "add", "max", "min"});
  const DType dtype = reduction == "none" ? random_dtype(d.random) : d.number();
  Shape updates = d.shape(d.few(3));
  const std::int64_t axis = d.few(std::ssize(updates)) - 1;
  d.add(dtype, updates);
  if (d.request.op == "ScatterND") {
    updates.erase(updates.begin(), updates.begin() + axis + 1);
    updates.insert(updates.begin(), d.rest(kernels::volume(updates)));
    d.add(DType::int64, {updates[0], axis + 1});
  } else {
    for (std::int64_t& extent : updates) extent = d.coin() ? extent : d.few(extent);
    d.add(d.index(), updates);
    d.set({{"axis", axis}});
  }
  d.add(dtype, updates);
  d.set({{"reduction", reduction}});
}

void draw_compress(Draw& d) {
  const auto [x, axis] = along_axis(d, random_dtype(d.random));
  d.add(DType::boolean, {d.few(x[axis])});
}

void draw_unique(Draw& d) {
  if (d.coin()) {
    d.add(d.random.pick({d.real, DType::uint8, DType::int64}), d.shape(d.few(2)));
  } else {
    d.add(DType::boolean, {d.rest(6), d.few(6)});
    d.set({{"axis", 0}});
  }
  d.set({{"sorted", d.bit()}, {"num_outputs", d.few(4)}});
}

void draw_suppression(Draw& d) {
  const std::int64_t boxes = d.rest(8);
  const std::int64_t batch = d.few(2);
  d.add({batch, boxes, 4});
  d.add({batch, d.few(3), boxes});
  d.set({{"max_output_boxes_per_class", d.few(boxes + 5)},
         {"iou_threshold", d.random.pick({0.1, 0.3, 0.7})},
         {"score_threshold", d.random.pick({-9.0, 0.3})}});
}

void draw_roi_align(Draw& d) {
  const Shape x = d.shape(4);
  const std::int64_t regions = d.rest(16 * x[1]);
  d.add(x);
  d.add({regions, 4});
  d.add(DType::int64, {regions});
  d.set({{"output_height", d.few(4)},
         {"output_width", d.few(4)},
         {"mode", d.random.pick({"avg", "avg", "max"})},
         {"sampling_ratio", d.few(3)},
         {"spatial_scale", d.random.pick({1.0, 0.5})}});
}

void draw_grid_sample(Draw& d) {
  const Shape x = d.shape(4);
  const std::int64_t height = d.few(5);
  d.add(x);
  d.add({x[0], height, d.rest(x[0] * x[1] * height), 2});
  d.set({{"mode", d.random.pick({"linear", "nearest", "cubic"})},
         {"padding_mode", d.random.pick({"zeros", "border", "reflection"})},
         {"align_corners", d.bit()}});
}

void draw_deform_conv(Draw& d) {
  const std::int64_t groups = d.few(2);
  const std::int64_t height = d.few(9);
  const std::int64_t width = d.rest(72 * height);
  d.add({1, 4, height + 2, width + 1});
  d.add({6, 4 / groups, 3, 2});
  d.add({1, 12, height, width});
  d.add({6}, d.coin());
  d.add({1, 6, height, width}, d.coin());
  d.set({{"group", groups}});
}

void draw_col2im(Draw& d) {
  const Ints block{d.few(3), d.few(3)};
  const std::int64_t stride = d.few(2);
  const std::int64_t rows = d.few(9);
  const std::int64_t columns = d.rest(18 * rows);
  d.add({1, 2 * block[0] * block[1], rows * columns});
  d.set({{"image_shape", Ints{(rows - 1) * stride + block[0], (columns - 1) * stride + block[1]}},
         {"block_shape", block},
         {"strides", Ints{stride, stride}}});
}

void draw_random(Draw& d) {
  const Shape shape = d.shape(d.few(3));
  if (d.request.op.ends_with("Like")) {
    d.add(shape);
  } else {
    d.set({{"shape", shape}});
  }
  d.set({{"seed", static_cast<double>(d.few(1000))}});
}

}  // namespace

Draws selecting_draws() {
  return {{"TopK", draw_top_k},
          {"Scatter", draw_scatter},
          {"ScatterElements", draw_scatter},
          {"ScatterND", draw_scatter},
          {"NonZero", [](Draw& d) { d.add(d.coin() ? DType::boolean : d.number(), d.shape(d.few(3))); }},
          {"Compress", draw_compress},
          {"Unique", draw_unique},
          {"NonMaxSuppression", draw_suppression},
          {"RoiAlign", draw_roi_align},
          {"GridSample", draw_grid_sample},
          {"DeformConv", draw_deform_conv},
          {"Col2Im", draw_col2im},
          {"RandomNormal", draw_random},
          {"RandomNormalLike", draw_random},
          {"RandomUniform", draw_random},
          {"RandomUniformLike", draw_random},
          {"Hardmax", [](Draw& d) { along_axis(d, d.real); }},
          {"LpNormalization",
           [](Draw& d) {
             along_axis(d, d.real);
             d.set({{"p", d.few(2)}});
           }},
          {"CumProd",
           [](Draw& d) {
             along_axis(d, d.index());
             d.set({{"exclusive", d.bit()}, {"reverse", d.bit()}});
           }},
          {"AffineGrid",
           [](Draw& d) {
             d.add({2, 2, 3});
             d.set({{"size", Ints{2, 1, d.few(9), d.rest(36)}}, {"align_corners", d.bit()}});
           }},
          {"CenterCropPad",
           [](Draw& d) {
             Shape shape = d.shape(d.few(3));
             d.add(random_dtype(d.random), shape);
             for (std::int64_t& extent : shape) extent = d.few(extent + 4);
             d.set({{"shape", shape}});
           }},
          {"EyeLike",
           [](Draw& d) {
             d.add(d.number(), d.shape(2));
             d.set({{"k", d.few(5) - 3}});
           }},
          {"MaxUnpool",
           [](Draw& d) {
             const Shape x = random_filled_shape(d.random, 4, d.elements / 4);
             d.request.inputs = {{d.real, x}, {DType::int64, x}};
             d.set({{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}});
           }},
          {"OneHot",
           [](Draw& d) {
             d.request.inputs = {{d.index(), {d.few(3), d.rest(27)}}, {random_dtype(d.random), {2}}};
             d.set({{"depth", d.few(9)}, {"axis", d.few(3) - 1}});
           }},
          {"ReverseSequence",
           [](Draw& d) {
             const Shape x = d.shape(3);
             const std::int64_t time = d.bit();
             d.request.inputs = {{random_dtype(d.random), x}, {DType::int64, {x[1 - time]}}};
             d.set({{"time_axis", time}, {"batch_axis", 1 - time}});
           }},
          {"SplitToSequence",
           [](Draw& d) {
             d.add(random_dtype(d.random), {d.rest(5), d.few(5)});
             d.set({{"axis", 1}, {"keepdims", d.bit()}});
           }},
          {"Upsample", [](Draw& d) {
             d.add(random_filled_shape(d.random, 4, d.elements / 4));
             d.set({{"scales", Floats{1, 1, 2, 1.5}}, {"mode", d.random.pick({"nearest", "linear"})}});
           }}};
}

}  // namespace wgops::test
