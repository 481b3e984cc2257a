#include <algorithm>
#include <bit>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/map.hpp"
#include "ops/operator.hpp"

namespace wgops::ops {
namespace {

using kernels::ByteRange;
using kernels::Placement;
using kernels::Planner;
using kernels::View;

void check_limits(const Limits& limits) {
  if (!std::has_single_bit(limits.binding_alignment)) {
    fail("binding_alignment is {}, but must be a power of two", limits.binding_alignment);
  }
  const std::uint64_t least = std::max<std::uint64_t>(2 * std::uint64_t{limits.binding_alignment}, 128);
  if (limits.max_binding_bytes < least) {
    fail<Unsupported>("max_binding_bytes is {}, but must be {} or more", limits.max_binding_bytes, least);
  }
  if (limits.max_workgroup_bytes < 1024 || limits.max_workgroup_size == 0 || limits.max_workgroups == 0) {
    fail<Unsupported>("max_workgroup_bytes {}, max_workgroup_size {} or max_workgroups {} is too small",
                      limits.max_workgroup_bytes, limits.max_workgroup_size, limits.max_workgroups);
  }
}

void check_placement(const TensorSpec& spec, const Placement& place, const Limits& limits) {
  if (spec.bytes() > limits.max_buffer_bytes) {
    fail<Unsupported>("{} takes {} bytes, but the device's largest buffer has {}", to_string(spec),
                      spec.bytes(), limits.max_buffer_bytes);
  }
  if (place.offset % 4 != 0) fail("its offset is {}, but must be a multiple of 4", place.offset);
  const auto size = static_cast<std::int64_t>(dtype_size(spec.dtype));
  const auto out_of_range = [&](std::int64_t stride) {
    return stride < 0 || stride > (std::int64_t{1} << 48) / size;
  };
  if (!place.strides.empty() &&
      (place.strides.size() != spec.shape.size() || std::ranges::any_of(place.strides, out_of_range))) {
    fail("strides {} do not suit shape {}", place.strides, spec.shape);
  }
  if (spec.elements() == 0) return;
  const Ints strides = place.strides.empty() ? dense_strides(spec.shape) : place.strides;
  __int128 end = static_cast<__int128>(place.offset) + size;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    end += static_cast<__int128>(spec.shape[axis] - 1) * strides[axis] * size;
  }
  if (round_up(end, 4) > std::min<std::uint64_t>(place.capacity, std::uint64_t{1} << 48)) {
    fail("it ends at byte {}, but its buffer has {}", round_up(end, 4), place.capacity);
  }
}

/// Fills in absent placements, numbering their buffers down from `buffer`, and checks them all.
void settle(std::vector<Placement>& places, const std::vector<TensorSpec>& specs,
            const std::vector<Operand>& operands, const Limits& limits, int buffer) {
  if (places.empty()) {
    for (const TensorSpec& spec : specs) places.push_back({buffer--, 0, round_up(spec.bytes(), 16)});
  }
  if (places.size() != specs.size()) fail("got {} placements for {} operands", places.size(), specs.size());
  for (std::size_t i = 0; i < specs.size(); ++i) {
    with_context(operands[i].name, [&] { check_placement(specs[i], places[i], limits); });
  }
}

bool overlap(ByteRange a, ByteRange b) { return a.begin < b.end && b.begin < a.end; }

/// An input in the output's buffer has to be bound as writable, and writable bindings must not overlap.
/// Bindings start on a coarse grid, so an input that is merely close to another operand goes through scratch.
void separate_inputs(Planner& planner, const Operator& op, const Request& request) {
  const View& output = planner.output();
  const ByteRange written = reach(output, planner.output_shape());
  std::vector<ByteRange> bound{planner.window(output.slot, written)};
  for (std::size_t i = 0; i < request.inputs.size(); ++i) {
    View input = planner.input(i);
    if (!planner.same_buffer(input.slot, output.slot)) continue;
    const ByteRange read = reach(input, request.inputs[i].shape);
    if (overlap(read, written)) {
      input.slot = output.slot;
      if (!op.in_place || input != output || request.inputs[i].shape != planner.output_shape()) {
        fail("{} (bytes {} to {}) overlaps the output {} (bytes {} to {}) in one buffer", op.inputs[i].name,
             read.begin, read.end, op.outputs[0].name, written.begin, written.end);
      }
      planner.redirect_input(i, input);
      continue;
    }
    const ByteRange window = planner.window(input.slot, read);
    if (std::ranges::none_of(bound, [&](ByteRange other) { return overlap(window, other); })) {
      bound.push_back(window);
      continue;
    }
    input.offset += copy_to_scratch(planner, input.slot, read);
    input.slot = {kernels::SlotKind::scratch, 0};
    planner.redirect_input(i, input);
  }
}

kernels::Plan lower(const Operator& op, const Request& request, const std::vector<TensorSpec>& outputs,
                    const kernels::Target& target) {
  Planner planner(target, request.inputs, outputs);
  if (outputs[0].elements() > 0) {
    separate_inputs(planner, op, request);
    op.lower(request, planner);
  }
  return std::move(planner).finish();
}

}  // namespace

kernels::Plan make_plan(const Request& request, const kernels::Target& target) {
  const std::vector<TensorSpec> outputs = infer_outputs(request);
  const Operator& op = get_operator(request.op);
  return with_context(op.name(), [&] {
    kernels::Target settled = target;
    check_limits(settled.limits);
    settle(settled.outputs, outputs, op.outputs, settled.limits, -1);
    settle(settled.inputs, request.inputs, op.inputs, settled.limits, -2);
    if (!settled.outputs[0].strides.empty()) fail("the output {} must be dense", op.outputs[0].name);
    if (settled.tuning != nullptr) {
      try {
        return lower(op, request, outputs, settled);
      } catch (const Error&) {
        // The tuning may be of another release, or suit only part of this kind. Any other error comes again.
        settled.tuning = nullptr;
      }
    }
    return lower(op, request, outputs, settled);
  });
}

}  // namespace wgops::ops
