#include "ops/placement.hpp"

#include <algorithm>
#include <bit>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/map.hpp"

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
  if (limits.max_storage_buffers < 4)
    fail<Unsupported>("max_storage_buffers is {}, but must be 4 or more", limits.max_storage_buffers);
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

void check_placements(const std::vector<Placement>& places, const Specs& specs,
                      const std::vector<std::string>& names, const Limits& limits) {
  if (places.size() != specs.size()) fail("got {} placements for {} operands", places.size(), specs.size());
  for (std::size_t i = 0; i < specs.size(); ++i)
    with_context(names[i], [&] { check_placement(specs[i], places[i], limits); });
}

bool overlap(ByteRange a, ByteRange b) { return a.begin < b.end && b.begin < a.end; }

/// The bytes that an operand lies in.
struct Claim {
  std::string_view name;
  View view;
  ByteRange range;
};

/// The claim on the same bytes, if there is one.
const Claim* rival(const Planner& planner, const std::vector<Claim>& claims, const Claim& claim) {
  const auto found = std::ranges::find_if(claims, [&](const Claim& other) {
    return planner.same_buffer(other.view.slot, claim.view.slot) && overlap(other.range, claim.range);
  });
  return found == claims.end() ? nullptr : &*found;
}

[[noreturn]] void refuse_overlap(const Claim& claim, const Claim& output) {
  fail("{} (bytes {} to {}) overlaps the output {} (bytes {} to {}) in one buffer", claim.name,
       claim.range.begin, claim.range.end, output.name, output.range.begin, output.range.end);
}

/// An input in an output's buffer has to be bound as writable, and writable bindings must not overlap.
/// Bindings start on a coarse grid, so an input that is merely close to another operand goes through scratch.
void separate_operands(Planner& planner, const Signature& signature) {
  std::vector<Claim> written;
  std::vector<Claim> windows;
  for (std::size_t i = 0; i < signature.outputs.size(); ++i) {
    if (signature.outputs[i].elements() == 0) continue;
    const Claim output{signature.output_names[i], planner.output(i),
                       reach(planner.output(i), signature.outputs[i].shape)};
    if (const Claim* other = rival(planner, written, output)) refuse_overlap(output, *other);
    written.push_back(output);
    windows.push_back({output.name, output.view, planner.window(output.view.slot, output.range)});
  }
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    View view = planner.input(i);
    const auto shares_buffer = [&](const Claim& output) {
      return planner.same_buffer(view.slot, output.view.slot);
    };
    if (signature.inputs[i].elements() == 0 || std::ranges::none_of(written, shares_buffer)) continue;
    const Claim input{signature.input_names[i], view, reach(view, signature.inputs[i].shape)};
    const Claim window{input.name, view, planner.window(view.slot, input.range)};
    if (const Claim* output = rival(planner, written, input)) {
      view.slot = output->view.slot;
      const InPlace pair{i, view.slot.index};
      if (std::ranges::count(signature.in_place, pair) == 0 || view != output->view ||
          signature.inputs[i] != signature.outputs[pair.output])
        refuse_overlap(input, *output);
    } else if (rival(planner, windows, window) == nullptr) {
      windows.push_back(window);
    } else {
      view.offset += copy_to_scratch(planner, view.slot, input.range);
      view.slot = {kernels::SlotKind::scratch, 0};
    }
    planner.redirect_input(i, view);
  }
}

kernels::Plan plan_once(const Signature& signature, const kernels::Target& target,
                        const std::function<void(fusion::Fuser&, Values)>& lower) {
  Planner planner(target, signature.inputs, signature.outputs);
  if (std::ranges::any_of(signature.outputs, [](const TensorSpec& spec) { return spec.elements() > 0; })) {
    separate_operands(planner, signature);
    Values inputs;
    for (std::size_t i = 0; i < signature.inputs.size(); ++i)
      inputs.push_back(fusion::loaded(planner.input(i), signature.inputs[i].shape));
    fusion::Fuser fuser(planner);
    lower(fuser, std::move(inputs));
  }
  return std::move(planner).finish();
}

}  // namespace

kernels::Target with_own_buffers(kernels::Target target, const Specs& inputs, const Specs& outputs,
                                 std::uint64_t padding) {
  int buffer = -1;
  const auto fill_in = [&](std::vector<Placement>& places, const Specs& specs) {
    if (!places.empty()) return;
    for (const TensorSpec& spec : specs) places.push_back({buffer--, 0, round_up(spec.bytes(), padding)});
  };
  fill_in(target.outputs, outputs);
  fill_in(target.inputs, inputs);
  return target;
}

kernels::Plan plan_placed(Signature signature, kernels::Target target,
                          const std::function<void(fusion::Fuser&, Values)>& lower) {
  std::ranges::transform(signature.inputs, signature.inputs.begin(), stored_spec);
  const Specs outputs = signature.outputs;
  std::ranges::transform(outputs, signature.outputs.begin(), stored_spec);
  const auto planned = [&] {
    kernels::Plan plan = plan_once(signature, target, lower);
    plan.outputs = outputs;
    return plan;
  };
  target = with_own_buffers(std::move(target), signature.inputs, signature.outputs, 16);
  check_limits(target.limits);
  check_placements(target.outputs, signature.outputs, signature.output_names, target.limits);
  check_placements(target.inputs, signature.inputs, signature.input_names, target.limits);
  for (std::size_t i = 0; i < target.outputs.size(); ++i) {
    if (!target.outputs[i].strides.empty()) fail("the output {} must be dense", signature.output_names[i]);
  }
  if (target.tuning != nullptr && !target.tuning->empty()) {
    try {
      return planned();
    } catch (const Error&) {
      // The tuning may be of another release, or suit only part of this kind. Any other error comes again.
      target.tuning = nullptr;
    }
  }
  return planned();
}

}  // namespace wgops::ops
