#include "ops/window/geometry.hpp"

#include <algorithm>
#include <array>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"

namespace wgops::ops {
namespace {

enum class AutoPad { notset, valid, same_upper, same_lower };

/// Shaders hold coordinates in 31 bits.
constexpr std::int64_t kMaxWindowLength = std::int64_t{1} << 30;
constexpr std::size_t kMaxWindowRank = 3;

Ints window_list(const Request& request, std::string_view name, std::size_t count, std::int64_t least) {
  Ints values = get_ints(request.attributes, name).value_or(Ints{});
  if (values.empty()) values.assign(count, least);
  if (values.size() != count) fail("{} is {}, but must have {} values", name, values, count);
  if (std::ranges::min(values) < least) fail("{} is {}, but each must be {} or more", name, values, least);
  if (std::ranges::max(values) > kMaxWindowLength)
    fail<Unsupported>("{} is {}, past the limit of {}", name, values, kMaxWindowLength);
  return values;
}

void share_padding(WindowAxis& axis, std::int64_t total, AutoPad mode) {
  total = std::max<std::int64_t>(total, 0);
  axis.before = mode == AutoPad::same_upper ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

void size_forward(WindowAxis& axis, std::size_t number, AutoPad mode, bool ceil) {
  if (mode >= AutoPad::same_upper) {
    axis.out = ceil_div(axis.in, axis.stride);
    return share_padding(axis, (axis.out - 1) * axis.stride + axis.reach() - axis.in, mode);
  }
  const std::int64_t room = axis.in + axis.before + axis.after - axis.reach() + (ceil ? axis.stride - 1 : 0);
  if (room < -axis.stride || (room < 0 && axis.in > 0))
    fail("a window of {} is longer than axis {} of X, which has {} elements and the pads {} and {}",
         axis.reach(), number, axis.in, axis.before, axis.after);
  axis.out = (room + axis.stride) / axis.stride;
  // A last window that would start in the padding is left out.
  if (ceil && axis.out > 0 && (axis.out - 1) * axis.stride >= axis.in + axis.before) --axis.out;
}

void size_transposed(WindowAxis& axis, std::size_t number, AutoPad mode, std::int64_t extra,
                     std::optional<std::int64_t> asked) {
  const std::int64_t full = (axis.in - 1) * axis.stride + axis.reach() + extra;
  if (!asked && mode >= AutoPad::same_upper) asked = axis.in * axis.stride;
  if (asked) share_padding(axis, full - *asked, mode);
  axis.out = asked.value_or(full - axis.before - axis.after);
  if (axis.out < 0)
    fail("pads {} and {} take more than the {} that axis {} of Y has", axis.before, axis.after, full, number);
}

/// The value inside a constant Pad with zeros, if that is its last step. `origin` moves by the pads.
Value without_zero_pad(fusion::Lowering& lowering, const Value& x, Ints& origin) {
  using kernels::Leaf;
  const auto leaf_of = [](const kernels::Expression& expression, std::size_t argument) {
    const kernels::Step& step = expression.steps[expression.steps.back().arguments[argument]];
    return step.function.empty() ? &expression.leaves[step.leaf] : nullptr;
  };
  if (x.expression.steps.back().function != "select") return x;
  const Leaf* filler = leaf_of(x.expression, 2);
  if (const Leaf* guard = leaf_of(x.expression, 0); guard == nullptr || guard->kind != Leaf::Kind::guard ||
                                                    filler == nullptr ||
                                                    filler->kind != Leaf::Kind::constant || filler->bits != 0)
    return x;
  Value inner = aligned(lowering, x);
  if (inner.expression.steps.size() == 1) return inner;
  const std::vector<std::size_t> starts = axis_starts(inner);
  const std::vector<kernels::Walk> window = leaf_of(inner.expression, 0)->axes;
  const Shape space = inner.expression.space;
  for (std::size_t axis = 2; axis < origin.size(); ++axis) {
    const kernels::Walk& walk = window[starts[axis]];
    if (starts[axis + 1] - starts[axis] > 1 || walk.end - walk.begin == space[starts[axis]]) continue;
    inner.expression.slice(starts[axis], walk.begin, 1, walk.end - walk.begin);
    inner.spec.shape[axis] = walk.end - walk.begin;
    origin[axis] -= walk.begin;
  }
  return inner;
}

kernels::Factor factor_of(const ProductBuilder::Source& source, const std::vector<ProductBuilder::Axis>& axes,
                          ProductBuilder::Move ProductBuilder::Axis::* side, bool all_bounds) {
  kernels::Factor factor{shifted(source.view, source.origin), {}, reach(source.view, source.shape)};
  factor.view.strides.clear();
  Shape space;
  for (const ProductBuilder::Axis& axis : axes) {
    factor.view.strides.push_back(source.view.strides[(axis.*side).axis] * (axis.*side).step);
    space.push_back(axis.extent);
  }
  for (std::size_t own = 2; own < source.shape.size(); ++own) {
    kernels::View coordinate{.dtype = DType::uint8, .offset = source.origin[own]};
    for (const ProductBuilder::Axis& axis : axes)
      coordinate.strides.push_back((axis.*side).axis == own ? (axis.*side).step : 0);
    const kernels::ByteRange span = reach(coordinate, space);
    if (all_bounds || span.begin < 0 || span.end > source.shape[own])
      factor.bounds.push_back({coordinate, source.shape[own]});
  }
  return factor;
}

}  // namespace

Windows windows_of(const Request& request, const std::optional<Shape>& kernel, bool transposed) {
  constexpr std::array<std::string_view, 4> kModes{"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
  const Shape& x = request.inputs[0].shape;
  if (x.size() < 3)
    fail("X is {}, but must be (N, C) and one spatial axis or more", to_string(request.inputs[0]));
  const std::size_t rank = x.size() - 2;
  if (rank > kMaxWindowRank)
    fail<Unsupported>("X is {}, past the limit of {} spatial axes", to_string(request.inputs[0]),
                      kMaxWindowRank);
  const bool listed = !get_ints(request.attributes, "kernel_shape").value_or(Ints{}).empty();
  if (!listed && !kernel) fail("kernel_shape is missing");
  const Ints taps = listed ? window_list(request, "kernel_shape", rank, 1) : *kernel;
  if (kernel && (taps != *kernel || taps.size() != rank || std::ranges::min(taps) < 1))
    fail("W is {}, which does not suit X {}{}", to_string(request.inputs[1]), x,
         listed ? fmt::format(" and kernel_shape {}", taps) : "");
  const auto mode = static_cast<AutoPad>(get_word(request.attributes, "auto_pad", kModes));
  const Ints strides = window_list(request, "strides", rank, 1);
  const Ints dilations = window_list(request, "dilations", rank, 1);
  const Ints pads = mode == AutoPad::notset ? window_list(request, "pads", 2 * rank, 0) : Ints(2 * rank, 0);
  const Ints extras = window_list(request, "output_padding", rank, 0);
  // Some exporters put N and C in front.
  const std::size_t asked_count = get_ints(request.attributes, "output_shape").value_or(Ints{}).size();
  const Ints asked = window_list(request, "output_shape", asked_count == x.size() ? x.size() : rank, 0);

  Windows windows;
  windows.reserve(rank);
  for (std::size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = windows.emplace_back(
        WindowAxis{x[i + 2], 0, taps[i], strides[i], dilations[i], pads[i], pads[rank + i]});
    if (std::max(axis.in, axis.taps) > kMaxWindowLength || axis.reach() > kMaxWindowLength)
      fail<Unsupported>("axis {} or its window is longer than the limit of {}", i + 2, kMaxWindowLength);
    if (transposed) {
      size_transposed(axis, i + 2, mode, extras[i],
                      asked_count > 0 ? std::optional(asked[asked.size() - rank + i]) : std::nullopt);
    } else {
      size_forward(axis, i + 2, mode, get_flag(request.attributes, "ceil_mode"));
    }
  }
  return windows;
}

Shape windowed_shape(std::int64_t images, std::int64_t channels, const Windows& windows) {
  Shape shape{images, channels};
  for (const WindowAxis& axis : windows) shape.push_back(axis.out);
  return shape;
}

std::vector<AttributeInfo> window_attributes(std::initializer_list<AttributeInfo> own) {
  std::vector<AttributeInfo> all{
      {"kernel_shape", "integers: the window's taps along each spatial axis"},
      {"strides", "integers (default 1)"},
      {"dilations", "integers (default 1)"},
      {"pads", "integers: for each spatial axis the count before, then for each the count after"},
      {"auto_pad", "NOTSET (default), VALID, SAME_UPPER or SAME_LOWER"}};
  all.insert(all.end(), own);
  return all;
}

kernels::Product ProductBuilder::build(const Source& image, const Source* filter, bool all_bounds) const {
  std::vector<Axis> axes = result;
  axes.insert(axes.end(), depth.begin(), depth.end());
  kernels::Product product{{}, result.size(), factor_of(image, axes, &Axis::image, all_bounds)};
  if (filter != nullptr) product.b = factor_of(*filter, axes, &Axis::filter, false);
  for (const Axis& axis : axes) product.space.push_back(axis.extent);
  product.windowed = true;
  return product;
}

ProductBuilder::Source image_source(fusion::Lowering& lowering, const Value& x, const Windows& windows,
                                    bool pads_are_zeros) {
  Ints origin{0, 0};
  for (const WindowAxis& axis : windows) origin.push_back(-axis.before);
  const Value image = pads_are_zeros ? without_zero_pad(lowering, x, origin) : x;
  return {strided(lowering, image), image.spec.shape, origin};
}

Value produce_windows(fusion::Lowering& lowering, kernels::Product product,
                      const std::vector<std::size_t>& order, fusion::Trace trace) {
  product.reorder(order);
  const TensorSpec stored{product.result_dtype(), product.result()};
  Ints back(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) back[order[axis]] = static_cast<std::int64_t>(axis);
  const Value result = lowering.produce(std::make_shared<Contraction>(std::move(product)), stored, trace);
  return std::ranges::is_sorted(order) ? result : transpose(lowering, result, back);
}

}  // namespace wgops::ops
