#include <algorithm>
#include <array>
#include <numeric>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/joins.hpp"
#include "fusion/views.hpp"
#include "ops/common.hpp"
#include "ops/host_operand.hpp"

namespace wgops::ops {
namespace {

enum class PadMode { constant, reflect, edge, wrap };

/// For each axis, the part of the input that negative pads leave, and what the others add.
struct Padding {
  PadMode mode;
  std::vector<fusion::Span> kept;
  Ints before;
  Shape shape;
};

Padding padding_of(const Request& request) {
  constexpr std::array<std::string_view, 4> kModes{"constant", "reflect", "edge", "wrap"};
  const Shape& shape = request.inputs[0].shape;
  const Ints pads = required_ints(request, "pads");
  Ints named(shape.size());
  std::iota(named.begin(), named.end(), 0);
  const std::vector<std::size_t> axes =
      resolve_axes("axes", get_ints(request.attributes, "axes").value_or(named), shape.size());
  if (pads.size() != 2 * axes.size()) fail("pads {} must have {} values", pads, 2 * axes.size());
  constexpr auto kMost = static_cast<std::int64_t>(kMaxTensorBytes);
  if (std::ranges::any_of(pads, [](std::int64_t pad) { return pad < -kMost || pad > kMost; }))
    fail<Unsupported>("pads {} holds a length past {}", pads, kMost);

  Padding padding{
      static_cast<PadMode>(get_word(request.attributes, "mode", kModes)), {}, Ints(shape.size(), 0), shape};
  for (const std::int64_t extent : shape) padding.kept.push_back({0, extent});
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::size_t axis = axes[i];
    const std::int64_t before = pads[i];
    const std::int64_t after = pads[i + axes.size()];
    padding.shape[axis] += before + after;
    if (padding.shape[axis] < 0)
      fail("pads {} takes more than the {} that axis {} has", pads, shape[axis], axis);
    const std::int64_t start = std::max<std::int64_t>(-before, 0);
    padding.kept[axis] = {start,
                          std::max<std::int64_t>(shape[axis] + std::min<std::int64_t>(after, 0) - start, 0)};
    padding.before[axis] = std::max<std::int64_t>(before, 0);
    if (padding.mode != PadMode::constant && padding.kept[axis].count == 0 && padding.shape[axis] > 0)
      fail("pads {} leaves nothing of axis {} for mode {}", pads, axis,
           kModes.at(static_cast<std::size_t>(padding.mode)));
  }
  return padding;
}

Specs infer_pad(const Request& request) {
  get_element(request.attributes, "constant_value", request.inputs[0].dtype);
  return {{request.inputs[0].dtype, padding_of(request).shape}};
}

/// Pads one axis with the value's own elements. A pad longer than the axis takes several rounds, and each but
/// the last adds whole copies, so that the next continues the pattern.
Value extend(fusion::Lowering& lowering, Value value, std::size_t axis, std::int64_t before,
             std::int64_t after, PadMode mode) {
  if (value.spec.shape[axis] == 1) mode = PadMode::edge;
  while (before + after > 0) {
    const std::int64_t extent = value.spec.shape[axis];
    const std::int64_t most =
        mode == PadMode::edge ? before + after : extent - (mode == PadMode::reflect ? 1 : 0);
    const bool last = before <= most && after <= most;
    const std::int64_t left = last || before > most ? std::min(before, most) : 0;
    const std::int64_t right = last || after > most ? std::min(after, most) : 0;
    const fusion::Span all{0, extent};
    std::vector<fusion::Span> spans{{0, left, 0}, all, {extent - 1, right, 0}};
    if (mode == PadMode::reflect) spans = {{left, left, -1}, all, {extent - 2, right, -1}};
    if (mode == PadMode::wrap) spans = {{extent - left, left}, all, {0, right}};
    std::erase_if(spans, [](const fusion::Span& span) { return span.count == 0; });
    value = splice(lowering, std::move(value), axis, spans);
    before -= left;
    after -= right;
  }
  return value;
}

Values lower_pad(const Call& call) {
  const Padding padding = padding_of(call.request);
  const DType dtype = call.result().dtype;
  const Value filler = scalar_operand(call, "constant_value", dtype).value_or(fusion::filled({dtype}, 0));
  if (std::ranges::count(padding.kept, 0, &fusion::Span::count) > 0)
    return {broadcast(call.lowering, filler, padding.shape)};
  Value value = call.inputs[0];
  for (std::size_t axis = 0; axis < padding.kept.size(); ++axis)
    value = slice(call.lowering, value, axis, padding.kept[axis]);
  if (padding.mode == PadMode::constant)
    return {surround(call.lowering, value, padding.before, padding.shape, filler)};
  for (std::size_t axis = padding.kept.size(); axis-- > 0;) {
    const std::int64_t after = padding.shape[axis] - padding.before[axis] - padding.kept[axis].count;
    value = extend(call.lowering, value, axis, padding.before[axis], after, padding.mode);
  }
  return {value};
}

}  // namespace

Operators pad_operators() {
  return {
      {.id = "ai.onnx.Pad",
       .summary = "Adds elements at the ends of axes. Negative pads first take some away.",
       .dtypes = "all",
       .inputs = {{"data", "x", "any rank"}},
       .outputs = {{"output", "y", "the rank of data"}},
       .attributes = {{"pads", "integers: for each of axes the count before, then for each the count after",
                       true},
                      {"constant_value", "a number (default 0)", true, true},
                      {"axes", "integers (default all)", true},
                      {"mode", "constant (default), reflect, edge or wrap"}},
       .infer = infer_pad,
       .lower = lower_pad},
  };
}

}  // namespace wgops::ops
