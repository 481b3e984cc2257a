// Conv and ConvTranspose, as products whose one factor is a view of the image.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/joins.hpp"
#include "fusion/views.hpp"
#include "ops/window/geometry.hpp"

namespace wgops::ops {
namespace {

using Source = ProductBuilder::Source;

struct Convolution {
  Windows windows;
  std::int64_t groups = 1;
  std::int64_t inputs = 0;  ///< the channels of one group
  std::int64_t outputs = 0;
  kernels::Summing summing = kernels::Summing::real;
};

Convolution convolution_of(const Request& request, bool transposed) {
  check_float(request, 0);
  check_same_dtype(request);
  const Shape& x = request.inputs[0].shape;
  const Shape& w = request.inputs[1].shape;
  if (w.size() < 3) fail("W is {}, but must have three axes or more", to_string(request.inputs[1]));
  const Windows windows = windows_of(request, Shape(w.begin() + 2, w.end()), transposed);
  const std::int64_t groups = get_int(request.attributes, "group").value_or(1);
  if (groups < 1 || w[0] % groups != 0 || x[1] % groups != 0 ||
      (transposed ? x[1] != w[0] : x[1] / groups != w[1]))
    fail("X {} and W {} do not suit group {}", x, w, groups);
  const Convolution convolution{windows, groups, x[1] / groups, transposed ? w[1] : w[0] / groups};
  check_shape(request, 2, {groups * convolution.outputs});
  return convolution;
}

/// The result's axes are the images, the groups, their filters, and the spatial ones. Channels go last where
/// they are whole vectors: the next convolution then loads them as such, and so does its filter.
Value convolve(fusion::Lowering& lowering, ProductBuilder builder, const Source& image, const Source& filter,
               fusion::Trace trace, kernels::Summing summing = kernels::Summing::real) {
  // Summing in the order of the image's memory keeps its loads together.
  std::ranges::stable_sort(builder.depth, std::greater{}, [&](const ProductBuilder::Axis& axis) {
    return std::abs(image.view.strides[axis.image.axis]);
  });
  std::vector<std::size_t> order(builder.result.size());
  std::iota(order.begin(), order.end(), 0);
  if (builder.result[1].extent * builder.result[2].extent % 4 == 0)
    std::rotate(order.begin() + 1, order.begin() + 3, order.end());
  kernels::Product product = builder.build(image, &filter);
  product.summing = summing;
  return produce_windows(lowering, std::move(product), order, trace);
}

Source filter_source(fusion::Lowering& lowering, const Value& w) {
  return {strided(lowering, w), w.spec.shape, Ints(w.spec.shape.size(), 0)};
}

Value forward_sums(const Call& call, const Convolution& conv) {
  const Source image = image_source(call.lowering, call.inputs[0], conv.windows, true);
  ProductBuilder builder{{{image.shape[0], {0, 1}},
                          {conv.groups, {1, conv.inputs}, {0, conv.outputs}},
                          {conv.outputs, {}, {0, 1}}},
                         {{conv.inputs, {1, 1}, {1, 1}}}};
  for (std::size_t i = 0; i < conv.windows.size(); ++i) {
    const WindowAxis& axis = conv.windows[i];
    builder.result.push_back({axis.out, {i + 2, axis.stride}});
    builder.depth.push_back({axis.taps, {i + 2, axis.dilation}, {i + 2, 1}});
  }
  return convolve(call.lowering, builder, image, filter_source(call.lowering, call.inputs[1]),
                  call.inputs[0].trace, conv.summing);
}

/// Puts zeros between the taps of one axis.
Value dilated(fusion::Lowering& lowering, const Value& w, std::size_t axis, const WindowAxis& window) {
  const auto at = w.spec.shape.begin() + static_cast<std::ptrdiff_t>(axis);
  Shape spread{kernels::volume({w.spec.shape.begin(), at + 1}), 1,
               kernels::volume({at + 1, w.spec.shape.end()})};
  const Value taps = reshape(w, spread);
  spread[1] = window.dilation;
  Shape shape = w.spec.shape;
  shape[axis] *= window.dilation;
  const Value padded = surround(lowering, taps, {0, 0, 0}, spread, fusion::filled({w.spec.dtype}, 0));
  return slice(lowering, reshape(lowering.materialize(padded), shape), axis, {0, window.reach()});
}

/// Output `stride * j + r`, before the pads are cut off, meets only the taps `r + stride * m`, at input `j -
/// m`. So `r` joins the filters, and no zero is inserted between the inputs.
Value transposed_sums(const Call& call, Convolution conv) {
  fusion::Lowering& lowering = call.lowering;
  const Value& x = call.inputs[0];
  Value w = call.inputs[1];
  Source image{strided(lowering, x), x.spec.shape, {0, 0}};
  ProductBuilder builder{{{image.shape[0], {0, 1}},
                          {conv.groups, {1, conv.inputs}, {0, conv.inputs}},
                          {conv.outputs, {}, {1, 1}}},
                         {{conv.inputs, {1, 1}, {0, 1}}}};
  Shape covered{image.shape[0], conv.groups * conv.outputs};
  for (std::size_t i = 0; i < conv.windows.size(); ++i) {
    WindowAxis& axis = conv.windows[i];
    if (axis.stride > 1 && axis.dilation > 1) {
      w = dilated(lowering, w, i + 2, axis);
      axis.taps = axis.reach();
      axis.dilation = 1;
    }
    const std::int64_t first = axis.before / axis.stride;
    const std::int64_t steps = ceil_div(axis.before + axis.out, axis.stride) - first;
    image.origin.push_back(first);
    covered.push_back(steps * axis.stride);
    builder.result.push_back({steps, {i + 2, 1}});
    builder.result.push_back({axis.stride, {}, {i + 2, 1}});
    builder.depth.push_back(
        {ceil_div(axis.taps, axis.stride), {i + 2, -axis.dilation}, {i + 2, axis.stride}});
  }
  Value sums = reshape(convolve(lowering, builder, image, filter_source(lowering, w), x.trace), covered);
  for (std::size_t i = 0; i < conv.windows.size(); ++i) {
    const WindowAxis& axis = conv.windows[i];
    sums = slice(lowering, sums, i + 2, {axis.before % axis.stride, axis.out});
  }
  return sums;
}

Request as_float_convolution(Request request) {
  request.op = "Conv";
  for (TensorSpec& input : request.inputs) input.dtype = DType::float32;
  return request;
}

Specs infer_whole_conv(const Request& request) {
  const Convolution conv = convolution_of(as_float_convolution(request), false);
  return {
      {DType::int32, windowed_shape(request.inputs[0].shape[0], conv.groups * conv.outputs, conv.windows)}};
}

Values lower_whole_conv(const Call& given) {
  if (given.inputs[0].spec.elements() == 0) return {fusion::filled(given.result(), 0)};
  Convolution conv = convolution_of(as_float_convolution(given.request), false);
  const Shape& filters = given.inputs[1].spec.shape;
  conv.summing = whole_summing(kernels::volume(filters) / filters[0]);
  Call call = given;
  // The window kernels, which take the short sums, load only floats.
  for (Value& input : call.inputs) {
    if (conv.summing == kernels::Summing::exact) input = as_dtype(call.lowering, input, DType::float16);
  }
  return {as_dtype(call.lowering, reshape(forward_sums(call, conv), call.result().shape), DType::int32)};
}

Operator convolution(std::string_view id, std::string_view summary, std::string_view filters,
                     std::vector<AttributeInfo> attributes, bool transposed) {
  const auto infer = [transposed](const Request& request) {
    const Convolution conv = convolution_of(request, transposed);
    const TensorSpec& x = request.inputs[0];
    return Specs{{x.dtype, windowed_shape(x.shape[0], conv.groups * conv.outputs, conv.windows)}};
  };
  const auto lower = [transposed](const Call& call) {
    const Convolution conv = convolution_of(call.request, transposed);
    const TensorSpec& result = call.result();
    Value sums = fusion::filled({DType::float32, result.shape}, 0);
    if (call.inputs[0].spec.elements() > 0)
      sums = reshape(transposed ? transposed_sums(call, conv) : forward_sums(call, conv), result.shape);
    if (call.input(2) == nullptr) return Values{as_dtype(call.lowering, sums, result.dtype)};
    Shape by_channel(result.shape.size() - 1, 1);
    by_channel[0] = result.shape[1];
    return Values{apply(call.lowering, "add", result, {sums, reshape(*call.input(2), by_channel)})};
  };
  std::vector<std::string_view> variants{"matmul_tiled", "matmul_split", "window_direct", "window_patch"};
  if (!transposed) variants.emplace_back("matmul_winograd");
  return {.id = id,
          .summary = summary,
          .dtypes = kFloatDTypes,
          .inputs = {{"X", "", "(N, C, ...), with one to three spatial axes"},
                     {"W", "", filters},
                     {.name = "B", .summary = "(M)", .optional = true}},
          .outputs = {{"Y", "", "(N, M, ...)"}},
          .attributes = std::move(attributes),
          .variants = std::move(variants),
          .infer = infer,
          .lower = lower,
          .has_kernel = true,
          .folds = false};
}

}  // namespace

Operators conv_operators() {
  const AttributeInfo group{"group", "integer that divides C and M (default 1)"};
  return {
      convolution("ai.onnx.Conv", "Slides M filters over an image. Sums are float32.", "(M, C / group, ...)",
                  window_attributes({group}), false),
      convolution(
          "ai.onnx.ConvTranspose", "Spreads each element over a window: the gradient of Conv.",
          "(C, M / group, ...)",
          window_attributes({group,
                             {"output_padding", "integers: more outputs at the end of each axis (default 0)"},
                             {"output_shape", "integers: the spatial extents, from which the pads follow"}}),
          true),
      // Of whole numbers from -255 to 255, as int8, uint8 or float16.
      {.id = "wgops.WholeConv",
       .inputs = {{"X"}, {"W"}},
       .outputs = {{"Y"}},
       .attributes = window_attributes({group}),
       .infer = infer_whole_conv,
       .lower = lower_whole_conv,
       .has_kernel = true,
       .folds = false},
  };
}

}  // namespace wgops::ops
