// The pools, and LRN, which is a pool over the channels.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "ops/reduce/folding.hpp"
#include "ops/window/geometry.hpp"

namespace wgops::ops {
namespace {

using fusion::Lowering;
using kernels::Fold;

/// The result lies in the order of the image's memory.
Value pool(Lowering& lowering, const Value& x, const Windows& windows, Fold fold,
           const Ints& index_strides = {}) {
  const Shape& shape = x.spec.shape;
  if (x.spec.elements() == 0) {
    const DType dtype = fold == Fold::arg_max ? DType::uint64 : DType::float32;
    return fusion::filled({dtype, windowed_shape(shape[0], shape[1], windows)},
                          encode(dtype, fold == Fold::max ? -HUGE_VAL : 0));
  }
  const ProductBuilder::Source image = image_source(lowering, x, windows, fold == Fold::add);
  ProductBuilder builder{{{shape[0], {0, 1}}, {shape[1], {1, 1}}}};
  for (std::size_t i = 0; i < windows.size(); ++i) {
    builder.result.push_back({windows[i].out, {i + 2, windows[i].stride}});
    builder.depth.push_back({windows[i].taps, {i + 2, windows[i].dilation}});
  }
  kernels::Product product = builder.build(image, nullptr, fold == Fold::arg_max);
  product.fold = fold;
  product.index_strides = index_strides;
  std::vector<std::size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (shape[1] > 1 && std::abs(image.view.strides[1]) == image.view.element_bytes())
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return produce_windows(lowering, std::move(product), order, x.trace);
}

Specs infer_pool(const Request& request) {
  const TensorSpec& x = request.inputs[0];
  const Windows windows = windows_of(request, {});
  return {{x.dtype, windowed_shape(x.shape[0], x.shape[1], windows)}};
}

Specs infer_max_pool(const Request& request) {
  const DType dtype = request.inputs[0].dtype;
  if (dtype != DType::int8 && dtype != DType::uint8) check_float(request, 0);
  get_flag(request.attributes, "storage_order");
  const TensorSpec y = infer_pool(request)[0];
  return {y, {DType::int64, y.shape}};
}

Values lower_max_pool(const Call& call) {
  Lowering& lowering = call.lowering;
  const Windows windows = windows_of(call.request, {});
  const bool indexed = call.request.outputs.size() > 1;
  const Value x =
      indexed && call.inputs[0].spec.elements() > 0 ? lowering.keep(call.inputs[0]) : call.inputs[0];
  const Value greatest = as_dtype(lowering, pool(lowering, x, windows, Fold::max), x.spec.dtype);
  if (!indexed) return {greatest};

  Shape plane(x.spec.shape.begin() + 2, x.spec.shape.end());
  if (kernels::volume(plane) >> 32 != 0)
    fail<Unsupported>("X is {}, but Indices needs planes under 2^32 elements", to_string(x.spec));
  const bool turned = get_flag(call.request.attributes, "storage_order");
  if (turned) std::ranges::reverse(plane);
  Ints strides = dense_strides(plane);
  if (turned) std::ranges::reverse(strides);
  const Value complement = cast(lowering, pool(lowering, x, windows, Fold::arg_max, strides), DType::uint32);
  const Value position =
      compute(lowering, "sub", DType::uint32, {fusion::filled({DType::uint32}, 0xffffffff), complement});
  Ints plane_starts = dense_strides(x.spec.shape);
  std::fill(plane_starts.begin() + 2, plane_starts.end(), 0);
  const Value start = fusion::coordinates(greatest.spec.shape, plane_starts, 0);
  return {greatest,
          compute(lowering, "add", DType::int64,
                  {cast(lowering, position, DType::int64), as_dtype(lowering, start, DType::int64)})};
}

/// For each output of an axis, one over the taps that count. Just one if all are the same.
std::vector<double> tap_shares(const WindowAxis& axis, bool with_pads) {
  const std::int64_t end = axis.in + (with_pads ? axis.after : 0);
  const std::int64_t last = (axis.out - 1) * axis.stride - axis.before + axis.reach();
  std::vector<double> shares(last <= end && (with_pads || axis.before == 0) ? 1 : axis.out);
  for (std::int64_t i = 0; i < std::ssize(shares); ++i) {
    const std::int64_t start = i * axis.stride - axis.before;
    const auto taps_before = [&](std::int64_t place) {
      return std::min(ceil_div(std::max<std::int64_t>(place - start, 0), axis.dilation), axis.taps);
    };
    shares[i] = 1 / static_cast<double>(taps_before(end) - (with_pads ? 0 : taps_before(0)));
  }
  return shares;
}

Values lower_average_pool(const Call& call) {
  /// The shares of a plane up to this size are one table, which costs an output one load.
  constexpr std::int64_t kMostShares = 1 << 14;
  Lowering& lowering = call.lowering;
  const Windows windows = windows_of(call.request, {});
  const bool with_pads = get_flag(call.request.attributes, "count_include_pad");
  Value mean = pool(lowering, call.inputs[0], windows, Fold::add);
  for (std::size_t end = windows.size(), begin = end; end > 0; end = begin) {
    Shape shape(windows.size() - end, 1);
    std::vector<double> shares{1};
    do {
      std::vector<double> wider;
      for (const double outer : tap_shares(windows[--begin], with_pads)) {
        for (const double inner : shares) wider.push_back(outer * inner);
      }
      shape.insert(shape.begin(), std::ssize(wider) / std::ssize(shares));
      shares = std::move(wider);
    } while (begin > 0 && std::ssize(shares) * windows[begin - 1].out <= kMostShares);
    const auto table = std::make_shared<HostTensor>(TensorSpec{DType::float32, shape});
    for (std::size_t i = 0; i < shares.size(); ++i) table->set_bits(i, encode(DType::float32, shares[i]));
    mean = compute(lowering, "mul", DType::float32, {mean, lowering.known(table)});
  }
  return {as_dtype(lowering, mean, call.result().dtype)};
}

double norm_order(const Request& request) {
  const double order = get_float(request.attributes, "p").value_or(2);
  if (!(order > 0)) fail("p is {}, but must be positive", order);
  return order;
}

/// The p-th root of what `sum` makes of the p-th powers.
template <class Sum>
Values lower_lp(const Call& call, const Sum& sum) {
  Lowering& lowering = call.lowering;
  const double order = norm_order(call.request);
  const Value& x = call.inputs[0];
  if (x.spec.elements() == 0) return {fusion::filled(call.result(), 0)};
  const Value total = sum(compute(lowering, "pow", DType::float32,
                                  {compute(lowering, "abs", DType::float32, {x}), float_constant(order)}));
  return {order == 2 ? apply(lowering, "sqrt", call.result(), {total})
                     : apply(lowering, "pow", call.result(), {total, float_constant(1 / order)})};
}

Axes spatial_axes(const Value& x) {
  Axes axes(x.spec.shape.size() - 2);
  std::iota(axes.begin(), axes.end(), 2);
  return axes;
}

void check_channels(const Request& request) {
  check_float(request, 0);
  if (request.inputs[0].shape.size() < 2)
    fail("X is {}, but must be (N, C, ...)", to_string(request.inputs[0]));
}

Specs infer_global_pool(const Request& request) {
  check_channels(request);
  norm_order(request);
  TensorSpec y = request.inputs[0];
  std::fill(y.shape.begin() + 2, y.shape.end(), 1);
  return {y};
}

Values lower_global_pool(const Call& call, Fold fold) {
  const Value& x = call.inputs[0];
  const TensorSpec& result = call.result();
  if (x.spec.elements() == 0)
    return {fusion::filled(result, encode(result.dtype, fold == Fold::max ? -HUGE_VAL : NAN))};
  const Value folded = fold_axes(call.lowering, x, spatial_axes(x), {fold});
  if (fold == Fold::max) return {as_dtype(call.lowering, folded, result.dtype)};
  const std::uint64_t count = x.spec.elements() / result.elements();
  return {apply(call.lowering, "div", result, {folded, float_constant(static_cast<double>(count))})};
}

std::int64_t lrn_size(const Request& request) {
  const std::optional<std::int64_t> size = get_int(request.attributes, "size");
  if (!size) fail("size is missing");
  if (*size < 1) fail("size is {}, but must be positive", *size);
  return *size;
}

Specs infer_lrn(const Request& request) {
  check_channels(request);
  lrn_size(request);
  for (const std::string_view name : {"alpha", "beta", "bias"}) get_float(request.attributes, name);
  return request.inputs;
}

Values lower_lrn(const Call& call) {
  Lowering& lowering = call.lowering;
  const auto number = [&](std::string_view name, double usual) {
    return get_float(call.request.attributes, name).value_or(usual);
  };
  const Value x = lowering.keep(call.inputs[0]);
  const Shape& shape = x.spec.shape;
  const std::int64_t size = lrn_size(call.request);
  const std::int64_t before = std::min((size - 1) / 2, shape[1] - 1);
  const std::int64_t plane = kernels::volume({shape.begin() + 2, shape.end()});
  const Windows windows{{shape[1], shape[1], before + std::min(size / 2, shape[1] - 1) + 1, 1, 1, before},
                        {plane, plane}};
  const Value squares =
      reshape(compute(lowering, "mul", DType::float32, {x, x}), {shape[0], 1, shape[1], plane});
  const Value scaled = compute(lowering, "mul", DType::float32,
                               {reshape(pool(lowering, squares, windows, Fold::add), shape),
                                float_constant(number("alpha", 1e-4) / static_cast<double>(size))});
  const Value base = compute(lowering, "add", DType::float32, {scaled, float_constant(number("bias", 1))});
  return {apply(lowering, "div", call.result(),
                {x, compute(lowering, "pow", DType::float32, {base, float_constant(number("beta", 0.75))})})};
}

}  // namespace

Operators pool_operators() {
  const AttributeInfo ceil_mode{"ceil_mode", "1 keeps a last window that sticks out (default 0)"};
  const AttributeInfo order{"p", "the norm's order (default 2)"};
  const Operand y{"Y", "", "(N, C, ...)"};
  const auto windowed = [&](Operator op) {
    if (op.dtypes.empty()) op.dtypes = kFloatDTypes;
    if (op.inputs.empty()) op.inputs = {{"X", "", "(N, C, ...), with one to three spatial axes"}};
    if (op.outputs.empty()) op.outputs = {y};
    op.variants = {"window_direct", "window_patch"};
    op.has_kernel = true;
    op.folds = false;
    return op;
  };
  const auto global = [&](std::string_view id, std::string_view summary,
                          std::vector<AttributeInfo> attributes, Values (*lower)(const Call&)) {
    Operator op = windowed({.id = id,
                            .summary = summary,
                            .inputs = {{"X", "", "(N, C, ...)"}},
                            .outputs = {{"Y", "", "(N, C, 1, ...)"}},
                            .attributes = std::move(attributes),
                            .infer = infer_global_pool,
                            .lower = lower});
    op.variants = {"reduce_rows", "reduce_columns"};
    return op;
  };
  const auto infer_float_pool = [](const Request& request) {
    check_float(request, 0);
    norm_order(request);
    get_flag(request.attributes, "count_include_pad");
    return infer_pool(request);
  };
  return {
      windowed(
          {.id = "ai.onnx.MaxPool",
           .summary = "The greatest of each window, or NaN if any is.",
           .dtypes = "float32, float16, bfloat16, int8, uint8",
           .outputs = {y,
                       {.name = "Indices",
                        .summary = "int64: where in the flat X each one is, the first of a tie",
                        .optional = true}},
           .attributes = window_attributes(
               {ceil_mode, {"storage_order", "1 counts Indices column by column in a plane (default 0)"}}),
           .infer = infer_max_pool,
           .lower = lower_max_pool}),
      windowed({.id = "ai.onnx.AveragePool",
                .summary = "The mean of each window.",
                .attributes = window_attributes(
                    {ceil_mode, {"count_include_pad", "1 counts the pads as zeros (default 0)"}}),
                .infer = infer_float_pool,
                .lower = lower_average_pool}),
      windowed({.id = "ai.onnx.LpPool",
                .summary = "The p-norm of each window.",
                .attributes = window_attributes({ceil_mode, order}),
                .infer = infer_float_pool,
                .lower =
                    [](const Call& call) {
                      return lower_lp(call, [&](const Value& powers) {
                        return pool(call.lowering, powers, windows_of(call.request, {}), Fold::add);
                      });
                    }}),
      windowed({.id = "ai.onnx.LRN",
                .summary = "X / (bias + alpha * the mean square of neighbouring channels) to the power beta.",
                .inputs = {{"X", "", "(N, C, ...)"}},
                .attributes = {{"size", "integer: how many channels"},
                               {"alpha", "float (default 1e-4)"},
                               {"beta", "float (default 0.75)"},
                               {"bias", "float (default 1)"}},
                .infer = infer_lrn,
                .lower = lower_lrn}),
      global("ai.onnx.GlobalAveragePool", "The mean of each plane.", {},
             [](const Call& call) { return lower_global_pool(call, Fold::add); }),
      global("ai.onnx.GlobalMaxPool", "The greatest of each plane.", {},
             [](const Call& call) { return lower_global_pool(call, Fold::max); }),
      global("ai.onnx.GlobalLpPool", "The p-norm of each plane.", {order},
             [](const Call& call) {
               return lower_lp(call, [&](const Value& powers) {
                 return fold_axes(call.lowering, powers, spatial_axes(powers), {});
               });
             }),
  };
}

}  // namespace wgops::ops
