// Operators whose outputs are their input read with other strides.
#include <algorithm>
#include <array>
#include <numeric>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

using fusion::Span;

Specs infer_expand(const Request& request) {
  const TensorSpec& input = request.inputs[0];
  const Ints asked = required_ints(request, "shape");
  const std::optional<Shape> shape = broadcast_shapes(input.shape, asked);
  if (!shape) fail("input {} and shape {} do not broadcast", input.shape, asked);
  return {{input.dtype, *shape}};
}

Span clamped_span(std::int64_t start, std::int64_t end, std::int64_t step, std::int64_t extent) {
  if (extent == 0) return {};
  const std::int64_t back = step < 0 ? 1 : 0;
  start = std::clamp<std::int64_t>(start < 0 ? start + extent : start, 0, extent - back);
  end = std::clamp(end < 0 ? end + extent : end, -back, extent - back);
  step = std::clamp(step, -extent, extent);
  return {start, ceil_div(std::max<std::int64_t>(step < 0 ? start - end : end - start, 0), std::abs(step)),
          step};
}

std::vector<Span> slice_spans(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  const Ints starts = required_ints(request, "starts");
  const Ints ends = required_ints(request, "ends");
  Ints axes(starts.size());
  std::iota(axes.begin(), axes.end(), 0);
  axes = get_ints(request.attributes, "axes").value_or(axes);
  const Ints steps = get_ints(request.attributes, "steps").value_or(Ints(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    fail("starts {}, ends {}, axes {} and steps {} must be equally long", starts, ends, axes, steps);
  if (std::ranges::count(steps, 0) > 0) fail("steps {} holds 0", steps);

  std::vector<Span> spans;
  for (const std::int64_t extent : shape) spans.push_back({0, extent});
  const std::vector<std::size_t> positions = resolve_axes("axes", axes, shape.size());
  for (std::size_t i = 0; i < positions.size(); ++i)
    spans[positions[i]] = clamped_span(starts[i], ends[i], steps[i], shape[positions[i]]);
  return spans;
}

Specs infer_slice(const Request& request) {
  TensorSpec output{request.inputs[0].dtype};
  for (const Span& span : slice_spans(request)) output.shape.push_back(span.count);
  return {output};
}

Values lower_slice(const Call& call) {
  fusion::Value value = call.inputs[0];
  const std::vector<Span> spans = slice_spans(call.request);
  for (std::size_t axis = 0; axis < spans.size(); ++axis)
    value = slice(call.lowering, value, axis, spans[axis]);
  return {value};
}

Ints split_lengths(const Request& request, std::int64_t extent) {
  Ints lengths = get_ints(request.attributes, "split").value_or(Ints{});
  const std::optional<std::int64_t> asked = get_int(request.attributes, "num_outputs");
  if (!lengths.empty()) {
    if (asked && *asked != std::ssize(lengths)) fail("num_outputs is {}, but split is {}", *asked, lengths);
    const auto out_of_range = [&](std::int64_t length) { return length < 0 || length > extent; };
    if (std::ranges::any_of(lengths, out_of_range) || std::reduce(lengths.begin(), lengths.end()) != extent)
      fail("split {} must be lengths that add up to {}", lengths, extent);
    return lengths;
  }
  if (!asked && request.outputs.empty()) fail("give split or num_outputs");
  const std::int64_t count = asked.value_or(std::ssize(request.outputs));
  if (count < 1 || count > static_cast<std::int64_t>(kMaxOperands))
    fail("num_outputs is {}, but must be from 1 to {}", count, kMaxOperands);
  lengths.assign(count, ceil_div(extent, count));
  lengths.back() = extent - (count - 1) * lengths.back();
  if (lengths.back() < 0) fail("num_outputs is {}, but a length of {} has no such parts", count, extent);
  return lengths;
}

Specs infer_split(const Request& request) {
  const std::size_t axis = first_input_axis(request);
  Specs outputs;
  for (const std::int64_t length : split_lengths(request, request.inputs[0].shape[axis]))
    outputs.emplace_back(request.inputs[0]).shape[axis] = length;
  return outputs;
}

Values lower_split(const Call& call) {
  const std::size_t axis = first_input_axis(call.request);
  const fusion::Value input = aligned(call.lowering, call.inputs[0], axis);
  Values parts;
  std::int64_t start = 0;
  for (const TensorSpec& spec : call.request.outputs) {
    parts.push_back(spec.shape[axis] == 0 ? fusion::filled(spec, 0)
                                          : slice(call.lowering, input, axis, {start, spec.shape[axis]}));
    start += spec.shape[axis];
  }
  return parts;
}

/// The input seen as six axes, their order in the output, and the output's shape.
struct Shuffle {
  Shape opened;
  Ints perm;
  Shape shape;
};

std::int64_t block_size(const Request& request) {
  if (request.inputs[0].shape.size() != 4)
    fail("input is {}, but must be (N, C, H, W)", to_string(request.inputs[0]));
  const std::optional<std::int64_t> size = get_int(request.attributes, "blocksize");
  if (!size) fail("blocksize is missing");
  if (*size < 1 || *size > 4096) fail("blocksize is {}, but must be from 1 to 4096", *size);
  return *size;
}

Shuffle depth_to_space(const Request& request) {
  constexpr std::array<std::string_view, 2> kModes{"DCR", "CRD"};
  const std::int64_t b = block_size(request);
  const Shape& x = request.inputs[0].shape;
  if (x[1] % (b * b) != 0) fail("blocksize is {}, but its square does not divide {} channels", b, x[1]);
  const std::int64_t depth = x[1] / (b * b);
  const Shape shape{x[0], depth, x[2] * b, x[3] * b};
  if (get_word(request.attributes, "mode", kModes) == 0)
    return {{x[0], b, b, depth, x[2], x[3]}, {0, 3, 4, 1, 5, 2}, shape};
  return {{x[0], depth, b, b, x[2], x[3]}, {0, 1, 4, 2, 5, 3}, shape};
}

Shuffle space_to_depth(const Request& request) {
  const std::int64_t b = block_size(request);
  const Shape& x = request.inputs[0].shape;
  if (x[2] % b != 0 || x[3] % b != 0) fail("blocksize is {}, which does not divide {} by {}", b, x[2], x[3]);
  return {
      {x[0], x[1], x[2] / b, b, x[3] / b, b}, {0, 3, 5, 1, 2, 4}, {x[0], x[1] * b * b, x[2] / b, x[3] / b}};
}

Operator shuffling(std::string_view id, std::string_view summary, std::vector<AttributeInfo> attributes,
                   Shuffle (*describe)(const Request&)) {
  return {.id = id,
          .summary = summary,
          .dtypes = "all",
          .inputs = {{"input", "x", "(N, C, H, W)"}},
          .outputs = {{"output", "y", "(N, C, H, W) too"}},
          .attributes = std::move(attributes),
          .variants = {"permute_blocks", "permute_tile", "map_runs", "map_gather"},
          .infer =
              [describe](const Request& request) {
                return Specs{{request.inputs[0].dtype, describe(request).shape}};
              },
          .lower =
              [describe](const Call& call) {
                const Shuffle shuffle = describe(call.request);
                return Values{
                    reshape(transpose(call.lowering, reshape(call.inputs[0], shuffle.opened), shuffle.perm),
                            shuffle.shape)};
              }};
}

}  // namespace

Operators strided_operators() {
  const AttributeInfo blocksize{"blocksize", "integer: a block's side"};
  return {
      {.id = "ai.onnx.Expand",
       .summary = "Broadcasts a tensor with a shape.",
       .dtypes = "all",
       .inputs = {{"input", "x", "any rank"}},
       .outputs = {{"output", "y", "the two shapes broadcast together"}},
       .attributes = {{"shape", "integers", true}},
       .infer = infer_expand,
       .lower =
           [](const Call& call) {
             return Values{broadcast(call.lowering, call.inputs[0], call.result().shape)};
           }},
      {.id = "ai.onnx.Slice",
       .summary = "Takes a range, at any step, along some axes.",
       .dtypes = "all",
       .inputs = {{"data", "x", "any rank"}},
       .outputs = {{"output", "y", "the rank of data"}},
       .attributes = {{"starts", "integers: one for each of axes; negative ones count from the end", true},
                      {"ends", "integers: likewise, and not included", true},
                      {"axes", "integers (default: the first ones)", true},
                      {"steps", "integers, not 0 (default 1)", true}},
       .infer = infer_slice,
       .lower = lower_slice},
      {.id = "ai.onnx.Split",
       .summary = "Cuts a tensor into parts along one axis.",
       .dtypes = "all",
       .inputs = {{"input", "x", "any rank but 0"}},
       .outputs = {{"outputs", "", "the parts", true}},
       .attributes = {{"split", "integers: each part's length", true},
                      {"num_outputs",
                       "integer: so many equal parts instead, of which the last may be shorter"},
                      {"axis", "integer (default 0)"}},
       .variants = {"map_parts", "map_runs", "map_gather"},
       .infer = infer_split,
       .lower = lower_split},
      shuffling("ai.onnx.DepthToSpace", "Turns channels into square blocks of pixels.",
                {blocksize, {"mode", "DCR (default) or CRD"}}, depth_to_space),
      shuffling("ai.onnx.SpaceToDepth", "Turns square blocks of pixels into channels.", {blocksize},
                space_to_depth),
  };
}

}  // namespace wgops::ops
