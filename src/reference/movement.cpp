#include <algorithm>
#include <numeric>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/shape.hpp"
#include "reference/index_map.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {
namespace {

std::int64_t from_front(std::int64_t index, std::int64_t count) { return index < 0 ? index + count : index; }

/// The position of an axis in the attribute `axes`, whose default is the first `count`. -1 if it is not
/// there.
std::int64_t place_in_axes(const Request& request, std::int64_t axis, std::size_t count) {
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  axes = get_ints(request.attributes, "axes").value_or(axes);
  const auto found = std::ranges::find(
      axes, axis, [&](std::int64_t own) { return from_front(own, std::ssize(request.inputs[0].shape)); });
  return found == axes.end() ? -1 : found - axes.begin();
}

IndexMap same_order(const Request& request) {
  IndexMap map;
  map.add_axis(static_cast<std::int64_t>(request.outputs[0].elements()), [](std::int64_t i) { return i; });
  return map;
}

IndexMap slice(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  const Ints starts = *get_ints(request.attributes, "starts");
  const Ints steps = get_ints(request.attributes, "steps").value_or(Ints(starts.size(), 1));
  IndexMap map;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const std::int64_t place = place_in_axes(request, axis, starts.size());
    const std::int64_t start =
        place < 0 ? 0 : std::clamp<std::int64_t>(from_front(starts[place], shape[axis]), 0, shape[axis] - 1);
    map.add_axis(request.outputs[0].shape[axis],
                 [start, step = place < 0 ? 1 : steps[place], stride = dense_strides(shape)[axis]](
                     std::int64_t i) { return (start + i * step) * stride; });
  }
  return map;
}

/// The element of `count` that stands at `i`, which may lie outside them. -1 for none.
std::int64_t padded_index(const std::string& mode, std::int64_t i, std::int64_t count) {
  if (mode == "constant") return i >= 0 && i < count ? i : -1;
  if (mode == "edge" || count == 1) return std::clamp<std::int64_t>(i, 0, count - 1);
  const std::int64_t period = mode == "wrap" ? count : 2 * count - 2;
  const std::int64_t phase = (i % period + period) % period;
  return phase < count ? phase : period - phase;
}

IndexMap pad(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  const Ints pads = *get_ints(request.attributes, "pads");
  const std::string mode =
      request.attributes.contains("mode") ? std::get<std::string>(request.attributes.at("mode")) : "constant";
  IndexMap map;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const std::int64_t place = place_in_axes(request, axis, shape.size());
    const std::int64_t before = place < 0 ? 0 : pads[place];
    const std::int64_t after = place < 0 ? 0 : pads[place + pads.size() / 2];
    const std::int64_t first = std::max<std::int64_t>(-before, 0);
    const std::int64_t count = shape[axis] - first - std::max<std::int64_t>(-after, 0);
    map.add_axis(request.outputs[0].shape[axis], [=, stride = dense_strides(shape)[axis]](std::int64_t i) {
      const std::int64_t index = padded_index(mode, i - before - first, count);
      return index < 0 ? IndexMap::kOutside : (first + index) * stride;
    });
  }
  return map;
}

IndexMap depth_to_space(const Request& request) {
  const Shape& y = request.outputs[0].shape;
  const Ints strides = dense_strides(request.inputs[0].shape);
  const std::int64_t b = *get_int(request.attributes, "blocksize");
  const bool blocks_inside =
      request.attributes.contains("mode") && request.attributes.at("mode") == Attribute("CRD");
  const std::int64_t channel = (blocks_inside ? b * b : 1) * strides[1];
  const std::int64_t in_block = (blocks_inside ? 1 : y[1]) * strides[1];
  IndexMap map;
  map.add_axis(y[0], [=](std::int64_t n) { return n * strides[0]; });
  map.add_axis(y[1], [=](std::int64_t c) { return c * channel; });
  map.add_axis(y[2], [=](std::int64_t h) { return h / b * strides[2] + h % b * b * in_block; });
  map.add_axis(y[3], [=](std::int64_t w) { return w / b + w % b * in_block; });
  return map;
}

IndexMap space_to_depth(const Request& request) {
  const Shape& y = request.outputs[0].shape;
  const std::int64_t channels = request.inputs[0].shape[1];
  const Ints strides = dense_strides(request.inputs[0].shape);
  const std::int64_t b = *get_int(request.attributes, "blocksize");
  IndexMap map;
  map.add_axis(y[0], [=](std::int64_t n) { return n * strides[0]; });
  map.add_axis(y[1], [=](std::int64_t c) {
    return c % channels * strides[1] + c / channels / b * strides[2] + c / channels % b;
  });
  map.add_axis(y[2], [=](std::int64_t h) { return h * b * strides[2]; });
  map.add_axis(y[3], [=](std::int64_t w) { return w * b; });
  return map;
}

Operator mapping(std::string_view id, IndexMap (*map_of)(const Request&)) {
  const auto outside = [](const Request& request) {
    return number_of(request, "constant_value", request.outputs[0].dtype).value_or(0);
  };
  return {id,
          [=](const Request& request, std::span<const HostTensor> inputs) {
            return map_of(request).gather(inputs[0], request.outputs[0], outside(request));
          },
          [=](const Request& request, std::span<const Source> inputs) -> Source {
            return [map = map_of(request), inputs, filler = outside(request)](std::uint64_t index) {
              return map.element(inputs[0], index, filler);
            };
          }};
}

Source concat(const Request& request, std::span<const Source> inputs) {
  // An empty input may have any shape.
  const Shape& shape = request.outputs[0].shape;
  const std::int64_t axis = from_front(get_int(request.attributes, "axis").value_or(0), std::ssize(shape));
  const std::uint64_t outer = request.outputs[0].elements() / (shape[axis] * dense_strides(shape)[axis]);
  std::vector<std::uint64_t> starts{0};
  for (const TensorSpec& input : request.inputs) starts.push_back(starts.back() + input.elements() / outer);
  return [starts, inputs](std::uint64_t index) {
    const std::uint64_t place = index % starts.back();
    const std::size_t part = std::ranges::upper_bound(starts, place) - starts.begin() - 1;
    return inputs[part](index / starts.back() * (starts[part + 1] - starts[part]) + place - starts[part]);
  };
}

Source gather(const Request& request, std::span<const Source> inputs) {
  const std::size_t axis = axis_attribute(request, 0);
  const Shape& shape = request.inputs[0].shape;
  return [inputs, extent = shape[axis], inner = dense_strides(shape)[axis], dtype = request.inputs[1].dtype,
          count = request.inputs[1].elements()](std::uint64_t index) -> std::uint64_t {
    const std::int64_t chosen =
        from_front(static_cast<std::int64_t>(whole_value(dtype, inputs[1](index / inner % count))), extent);
    if (chosen < 0 || chosen >= extent) return 0;
    return inputs[0]((index / inner / count * extent + chosen) * inner + index % inner);
  };
}

Source trilu(const Request& request, std::span<const Source> inputs) {
  const Shape& shape = request.inputs[0].shape;
  return [inputs, rows = shape[shape.size() - 2], columns = shape.back(),
          upper = get_int(request.attributes, "upper") != 0,
          k = static_cast<std::int64_t>(number_of(request, "k", DType::int64).value_or(0))](
             std::uint64_t index) -> std::uint64_t {
    const auto diagonal = static_cast<std::int64_t>(index % columns - index / columns % rows);
    return (upper ? diagonal >= k : diagonal <= k) ? inputs[0](index) : 0;
  };
}

Source extents(const Request& request, std::span<const Source> /*inputs*/) {
  const Shape& shape = request.inputs[0].shape;
  const std::int64_t start = std::max<std::int64_t>(
      from_front(get_int(request.attributes, "start").value_or(0), std::ssize(shape)), 0);
  return [shape, start](std::uint64_t index) { return shape[start + index]; };
}

Source element_count(const Request& request, std::span<const Source> /*inputs*/) {
  return [count = request.inputs[0].elements()](std::uint64_t /*index*/) { return count; };
}

Source constant(const Request& request, std::span<const Source> /*inputs*/) {
  const DType dtype = request.outputs[0].dtype;
  const auto given = request.attributes.lower_bound("value");
  if (request.outputs[0].elements() == 1)
    return [bits = *number_of(request, given->first, dtype)](std::uint64_t) { return bits; };
  return [dtype, list = given->second](std::uint64_t index) {
    const Ints* wholes = std::get_if<Ints>(&list);
    const Attribute item =
        wholes != nullptr ? Attribute((*wholes)[index]) : Attribute(std::get<Floats>(list)[index]);
    return *number_of({.attributes = {{"value", item}}}, "value", dtype);
  };
}

Source constant_of_shape(const Request& request, std::span<const Source> /*inputs*/) {
  return [bits = number_of(request, "value", request.outputs[0].dtype).value_or(0)](std::uint64_t) {
    return bits;
  };
}

/// At inference nothing is dropped, so the mask is all true.
Estimator dropout(const Request& request, std::span<const Source> inputs, std::size_t output) {
  return [inputs, output, kept = encode(request.outputs[output].dtype, 1)](std::uint64_t index) {
    return Estimate{output == 0 ? inputs[0](index) : kept};
  };
}

}  // namespace

std::vector<Operator> movement_operators() {
  return {
      mapping("ai.onnx.Identity", same_order),
      mapping("ai.onnx.Reshape", same_order),
      mapping("ai.onnx.Flatten", same_order),
      mapping("ai.onnx.Squeeze", same_order),
      mapping("ai.onnx.Unsqueeze", same_order),
      mapping("ai.onnx.Expand",
              [](const Request& request) {
                return broadcast_map(request.inputs[0].shape, request.outputs[0].shape);
              }),
      mapping("ai.onnx.Slice", slice),
      mapping("ai.onnx.Pad", pad),
      mapping("ai.onnx.DepthToSpace", depth_to_space),
      mapping("ai.onnx.SpaceToDepth", space_to_depth),
      {"ai.onnx.Concat", {}, concat},
      {"ai.onnx.Gather", {}, gather},
      {"ai.onnx.Trilu", {}, trilu},
      {"ai.onnx.Shape", {}, extents},
      {"ai.onnx.Size", {}, element_count},
      {"ai.onnx.Constant", {}, constant},
      {"ai.onnx.ConstantOfShape", {}, constant_of_shape},
      {.id = "ai.onnx.Dropout", .estimator = dropout},
  };
}

}  // namespace wgops::reference
