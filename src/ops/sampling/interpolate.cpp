// Operators that read an image at places that a tensor gives.
#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/terms.hpp"
#include "ops/window/geometry.hpp"

namespace wgops::ops {
namespace {

/// So far outside any image, a coordinate and its neighbours still fit an int32.
constexpr double kFarthest = 1 << 30;

/// Along one axis: (taps, images, points) of int32 indices, and their weights.
struct AxisTaps {
  Term indices;
  Term weights;
};

/// `places` is float32 (images, points), with an image's elements at the whole numbers.
AxisTaps taps_at(Term places, std::string_view mode) {
  Decomposition& terms = *places.owner;
  places = clip(places, -kFarthest, kFarthest).split(0, {1, places.extent(0)});
  if (mode == "nearest") return {node("Round", {places}).to(DType::int32), terms.absent()};
  const bool cubic = mode == "cubic";
  const Term steps = (terms.iota(cubic ? 4 : 2) - (cubic ? 1 : 0)).along(0, 3);
  const Term whole = node("Floor", {places});
  const Term distance = node("Abs", {places - whole - steps.floats()});
  const Term indices = whole.to(DType::int32) + steps;
  if (!cubic) return {indices, 1 - distance};
  // Keys's kernel, with a = -0.75.
  return {indices, where(distance <= 1, (distance * 1.25 - 2.25) * distance * distance + 1,
                         ((distance * -0.75 + 3.75) * distance - 6) * distance + 3)};
}

/// `images` is (images, the spatial axes, channels), and the result (images, points, channels). A tap outside
/// its image reads zeros.
Term interpolate(Term images, const std::vector<AxisTaps>& axes) {
  Decomposition& terms = *images.owner;
  const std::int64_t pixels = images.volume(0, images.rank() - 1);
  if (pixels >= std::numeric_limits<std::int32_t>::max())
    fail<Unsupported>("{} pixels are past the limit of 2^31", pixels);
  const auto by_tap = [](Term x) { return x.split(0, {x.extent(0), 1}); };
  const auto joined = [](Term x) { return x.reshape({x.volume(0, 2), x.extent(2), x.extent(3)}); };
  Term rows = terms.iota(images.extent(0)).along(1, 3);
  Term inside = terms.number(DType::boolean, 1).reshape({1, 1, 1});
  Term weights = terms.number(DType::float32, 1).reshape({1, 1, 1});
  for (std::int64_t axis = 0; axis < std::ssize(axes); ++axis) {
    const auto& [indices, own_weights] = axes[axis];
    const std::int64_t extent = images.extent(axis + 1);
    rows = joined(by_tap(rows) * extent + indices);
    inside = joined(both(by_tap(inside), both(indices >= 0, indices < extent)));
    if (own_weights.given()) weights = joined(by_tap(weights) * own_weights);
  }
  const Term taps =
      images.reshape({pixels, images.extent(-1)}).gather(0, where(inside, rows, static_cast<double>(pixels)));
  if (!axes[0].weights.given()) return taps.at(0, 0);
  return (taps.floats() * weights.stored().split(2, {weights.extent(2), 1})).reduce("ReduceSum", {0});
}

Term reflected(Term indices, std::int64_t extent, bool corners) {
  const std::int64_t period = std::max<std::int64_t>(2 * (corners ? extent - 1 : extent), 1);
  const Term phase = indices % period;
  return where(phase < extent, phase, (corners ? period : period - 1) - phase);
}

Terms grid_sample(Decomposition& terms) {
  const Term x = terms.input(0);
  const Term grid = terms.float_input(1);
  const std::int64_t rank = x.rank() - 2;
  if (rank < 1 || rank > 5 || grid.rank() != x.rank() || grid.extent(0) != x.extent(0) ||
      grid.extent(-1) != rank)
    fail(
        "X is {} and grid is {}, but they must be (N, C, ...) and (N, ..., the count of those axes, from 1 "
        "to 5)",
        x.shape(), grid.shape());
  std::string_view mode = terms.word("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  if (mode.starts_with("bi")) mode.remove_prefix(2);
  const std::string_view padding = terms.word("padding_mode", {"zeros", "border", "reflection"});
  const bool corners = terms.flag("align_corners");
  const Term points = grid.floats().reshape({x.extent(0), grid.volume(1, rank + 1), rank});
  std::vector<AxisTaps> axes;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t extent = x.extent(axis + 2);
    const Term share = points.at(2, rank - 1 - axis) + 1;
    AxisTaps& taps =
        axes.emplace_back(taps_at(corners ? share * 0.5 * (extent - 1) : (share * extent - 1) * 0.5, mode));
    if (padding == "border") taps.indices = clip(taps.indices, 0, static_cast<double>(extent - 1));
    if (padding == "reflection") taps.indices = reflected(taps.indices, extent, corners);
  }
  const Term y = interpolate(x.move_axis(1, -1), axes).to(x.dtype());
  return {y.split(1, {grid.shape().begin() + 1, grid.shape().end() - 1}).move_axis(-1, 1)};
}

Terms affine_grid(Decomposition& terms) {
  const Term theta = terms.float_input(0);
  const std::int64_t rank = std::ssize(required_ints(terms.request, "size")) == 5 ? 3 : 2;
  const Ints size = terms.list("size", rank + 2, 0);
  check_shape(terms.request, 0, {size[0], rank, rank + 1});
  Shape shape(rank + 2, 1);
  shape.front() = size[0];
  shape.back() = rank;
  const auto column = [&](std::int64_t i) { return theta.at(2, i).floats().reshape(shape); };
  Term grid = column(rank);
  for (std::int64_t i = 0; i < rank; ++i) {
    const std::int64_t extent = size[rank + 1 - i];
    const Term twice = (terms.iota(extent) * 2).floats();
    const Term places = terms.flag("align_corners") ? twice / std::max<std::int64_t>(extent - 1, 1) - 1
                                                    : (twice + 1) / extent - 1;
    grid = grid + column(i) * places.along(rank - i, rank + 2);
  }
  return {grid.to(theta.dtype())};
}

Terms deform_conv(Decomposition& terms) {
  const Term x = terms.float_input(0);
  const Term w = terms.input(1);
  check_same_dtype(terms.request);
  const Attributes attributes = terms.forwarded({"dilations", "group", "kernel_shape", "pads", "strides"});
  const Shape shape = node("Conv", {x, w, terms.input(3)}, attributes).shape();
  const Windows windows = windows_of(terms.request, Shape(w.shape().begin() + 2, w.shape().end()));
  const std::int64_t rank = std::ssize(windows);
  const std::int64_t groups = terms.integer("group", 1);
  const std::int64_t sets = terms.at_least("offset_group", 1, 1);
  if (x.extent(1) % sets != 0) fail("offset_group is {}, but must divide the {} channels", sets, x.extent(1));
  const std::int64_t images = x.extent(0) * sets;
  const std::int64_t taps = w.volume(2, w.rank());
  const std::int64_t points = kernels::volume({shape.begin() + 2, shape.end()});
  check_shape(terms.request, 2, windowed_shape(x.extent(0), sets * taps * rank, windows));
  check_shape(terms.request, 4, windowed_shape(x.extent(0), sets * taps, windows));

  const Term offsets = terms.input(2).floats().reshape({images, taps, rank, points});
  const Ints tap_strides = dense_strides({w.shape().begin() + 2, w.shape().end()});
  const Ints point_strides = dense_strides({shape.begin() + 2, shape.end()});
  std::vector<AxisTaps> axes;
  for (std::int64_t i = 0; i < rank; ++i) {
    const WindowAxis& axis = windows[i];
    const Term regular = (terms.iota(taps) / tap_strides[i] % axis.taps * axis.dilation).along(0, 2) +
                         (terms.iota(points) / point_strides[i] % axis.out * axis.stride - axis.before);
    axes.push_back(taps_at((offsets.at(2, i) + regular.floats()).reshape({images, taps * points}), "linear"));
  }
  const std::int64_t width = x.extent(1) / sets;
  Shape by_set = x.shape();
  by_set[0] = images;
  by_set[1] = width;
  Term patches = interpolate(x.reshape(by_set).move_axis(1, -1), axes);
  if (terms.input(4).given()) patches = patches * terms.input(4).floats().reshape({images, taps * points, 1});
  const std::int64_t depth = w.volume(1, w.rank());
  const Term columns = patches.move_axis(2, 1).reshape({x.extent(0), groups, depth, points});
  const Term sums =
      node("MatMul", {w.floats().reshape({groups, shape[1] / groups, depth}), columns}).reshape(shape);
  return {(terms.input(3).given() ? sums + terms.input(3).floats().along(1, x.rank()) : sums).to(x.dtype())};
}

}  // namespace

Operators interpolating_operators() {
  const AttributeInfo corners{
      "align_corners", "1 puts -1 and 1 at the centres of the outer pixels, and 0 (default) at their edges"};
  return {
      {.id = "ai.onnx.GridSample",
       .summary = "Reads an image at the places that a grid gives, from -1 to 1 across it.",
       .dtypes = "float32, float16, bfloat16, and integers",
       .inputs = {{"X", "x", "(N, C, ...)"},
                  {"grid", "", "floats (N, ..., a coordinate for each spatial axis, the last first)"}},
       .outputs = {{"Y", "y", "(N, C) and the grid's spatial axes"}},
       .attributes = {{"mode", "linear (default), nearest or cubic"},
                      {"padding_mode", "zeros (default), border or reflection"},
                      corners},
       .decompose = grid_sample,
       .has_kernel = true},
      {.id = "ai.onnx.AffineGrid",
       .summary = "The grid with which GridSample applies an affine map.",
       .dtypes = kFloatDTypes,
       .inputs = {{"theta", "", "(N, 2, 3) or (N, 3, 4)"}},
       .outputs = {{"grid", "", "(N, H, W, 2) or (N, D, H, W, 3)"}},
       .attributes = {{"size", "integers: (N, C, H, W) or (N, C, D, H, W)", true}, corners},
       .decompose = affine_grid},
      {.id = "ai.onnx.DeformConv",
       .summary = "A Conv whose every tap is moved by an offset, and read by linear interpolation.",
       .dtypes = kFloatDTypes,
       .inputs = {{"X", "x", "as in Conv"},
                  {"W", "w", "likewise"},
                  {"offset", "", "(N, offset_group * taps * spatial axes) and the spatial axes of Y"},
                  optional_operand("B", "(M)"),
                  optional_operand("mask", "a factor for each tap: (N, offset_group * taps) and those axes")},
       .outputs = {{"Y", "y", "as in Conv"}},
       .attributes = {{"group", "as in Conv"},
                      {"kernel_shape", "likewise"},
                      {"strides", "likewise"},
                      {"dilations", "likewise"},
                      {"pads", "likewise"},
                      {"offset_group", "how many sets of offsets share out the channels (default 1)"}},
       .variants = {"matmul_tiled"},
       .decompose = deform_conv,
       .has_kernel = true}};
}

}  // namespace wgops::ops
