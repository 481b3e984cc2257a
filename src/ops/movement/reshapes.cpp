// Operators that give the same elements another shape.
#include <algorithm>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

Shape reshaped(const Request& request) {
  const TensorSpec& data = request.inputs[0];
  const Ints asked = required_ints(request, "shape");
  const bool literal_zero = get_flag(request.attributes, "allowzero");
  if (std::ranges::count(asked, -1) > 1) fail("shape {} holds -1 twice", asked);
  TensorSpec result{data.dtype, asked};
  for (std::size_t axis = 0; axis < asked.size(); ++axis) {
    if (asked[axis] == -1) result.shape[axis] = 1;
    if (asked[axis] != 0 || literal_zero) continue;
    if (axis >= data.shape.size())
      fail("shape {} copies axis {}, but data is {}", asked, axis, to_string(data));
    result.shape[axis] = data.shape[axis];
  }
  const std::uint64_t fixed = result.elements();
  const auto open = std::ranges::find(asked, -1);
  if (open != asked.end() && fixed > 0)
    result.shape[open - asked.begin()] = static_cast<std::int64_t>(data.elements() / fixed);
  if (result.elements() != data.elements() || (open != asked.end() && fixed == 0))
    fail("shape {} does not suit data, which is {}", asked, to_string(data));
  return result.shape;
}

Shape flattened(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  const std::int64_t axis = get_int(request.attributes, "axis").value_or(1);
  const auto cut =
      axis == std::ssize(shape)
          ? shape.end()
          : shape.begin() + static_cast<std::ptrdiff_t>(resolve_axis("axis", axis, shape.size()));
  return {kernels::volume({shape.begin(), cut}), kernels::volume({cut, shape.end()})};
}

Shape squeezed(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  const Ints named = get_ints(request.attributes, "axes").value_or(Ints{});
  const std::vector<std::size_t> axes = resolve_axes("axes", named, shape.size());
  Shape result;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool dropped = axes.empty() ? shape[axis] == 1 : std::ranges::count(axes, axis) > 0;
    if (dropped && shape[axis] != 1) fail("axes {} names axis {}, but data has shape {}", named, axis, shape);
    if (!dropped) result.push_back(shape[axis]);
  }
  return result;
}

Shape unsqueezed(const Request& request) {
  Shape shape = request.inputs[0].shape;
  const Ints named = required_ints(request, "axes");
  std::vector<std::size_t> axes = resolve_axes("axes", named, shape.size() + named.size());
  std::ranges::sort(axes);
  for (const std::size_t axis : axes) shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  return shape;
}

Operator reshaping(std::string_view id, std::string_view summary, std::string_view input,
                   std::string_view output, std::vector<AttributeInfo> attributes,
                   Shape (*shape_of)(const Request&)) {
  return {
      .id = id,
      .summary = summary,
      .dtypes = "all",
      .inputs = {{input, "x", "any rank"}},
      .outputs = {{output, "y", "the same elements; it shares their memory unless you supply it"}},
      .attributes = std::move(attributes),
      .infer =
          [shape_of](const Request& request) { return Specs{{request.inputs[0].dtype, shape_of(request)}}; },
      .lower = [](const Call& call) { return list_of(reshape(call.inputs[0], call.result().shape)); },
      .reshapes = true};
}

}  // namespace

Operators reshape_operators() {
  return {
      reshaping("ai.onnx.Identity", "The tensor as it is.", "input", "output", {},
                [](const Request& request) { return request.inputs[0].shape; }),
      reshaping("ai.onnx.Reshape", "The same elements in another shape.", "data", "reshaped",
                {{"shape", "integers: -1 stands for the rest, and 0 for the input's extent", true},
                 {"allowzero", "1 makes 0 mean an empty axis (default 0)"}},
                reshaped),
      reshaping("ai.onnx.Flatten", "A matrix: the axes before one, by those from it on.", "input", "output",
                {{"axis", "integer (default 1)"}}, flattened),
      reshaping("ai.onnx.Squeeze", "Drops axes of length 1.", "data", "squeezed",
                {{"axes", "integers (default: all of length 1)", true}}, squeezed),
      reshaping("ai.onnx.Unsqueeze", "Adds axes of length 1.", "data", "expanded",
                {{"axes", "integers: their places in the output", true}}, unsqueezed),
  };
}

}  // namespace wgops::ops
