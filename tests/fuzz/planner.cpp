#include <algorithm>
#include <numeric>

#include "core/dtype.hpp"
#include "core/shape.hpp"
#include "fuzz/choices.hpp"
#include "fuzz/targets.hpp"
#include "ops/operator.hpp"
#include "ops/resample/resize.hpp"

namespace wgops::fuzz {
namespace {

Request draw_resize(Choices& draw, const TensorSpec& x) {
  ResizeOptions options{
      .mode = static_cast<Interpolation>(draw.below(3)),
      .antialias = draw.one_in(3),
      .coordinate_transformation_mode = static_cast<CoordinateMode>(draw.below(7)),
      .nearest_mode = static_cast<NearestMode>(draw.below(5)),
      .cubic_coeff_a = -draw.real(),
      .exclude_outside = draw.one_in(2),
      .keep_aspect_ratio_policy = static_cast<AspectPolicy>(draw.one_in(4) ? draw.below(3) : 0),
      .extrapolation_value = draw.real(),
      .integer_rounding = static_cast<IntegerRounding>(draw.below(2))};
  const bool by_scale = draw.one_in(2);
  Floats ends;
  for (const std::int64_t extent : x.shape) {
    const bool resized = draw.one_in(2);
    if (by_scale) options.scales.push_back(resized ? draw.real() : 1);
    if (!by_scale) options.sizes.push_back(resized ? draw.extent() : extent);
    options.roi.push_back(resized ? draw.real() - 1 : 0);
    ends.push_back(resized ? draw.real() - 1 : 1);
  }
  options.roi.insert(options.roi.end(), ends.begin(), ends.end());
  return {"Resize", {x}, ops::resize_attributes(options)};
}

Request draw_request(Choices& draw) {
  TensorSpec x{draw.pick(all_dtypes()), Shape(draw.below(draw.one_in(16) ? 34 : 7))};
  for (std::int64_t& extent : x.shape) extent = draw.extent();
  const auto broadcast = [&](DType dtype) {
    TensorSpec spec{dtype, Shape(x.shape.begin() + draw.below(std::ssize(x.shape) + 1), x.shape.end())};
    for (std::int64_t& extent : spec.shape) extent = draw.one_in(3) ? 1 : extent;
    return spec;
  };
  Ints list(x.shape.size());
  switch (draw.below(6)) {
    case 0:
      std::iota(list.begin(), list.end(), 0);
      for (std::int64_t i = 1; i < std::ssize(list); ++i) std::swap(list[i], list[draw.below(i + 1)]);
      return {"Transpose", {x}, {{"perm", list}}};
    case 1:
      for (std::int64_t& count : list) count = draw.extent();
      return {"Tile", {x}, {{"repeats", list}}};
    case 2:
      return {"Where", {broadcast(DType::boolean), broadcast(x.dtype), broadcast(x.dtype)}};
    case 3:
      return {"BiasAdd", {x, {x.dtype, {x.shape.empty() ? 1 : x.shape.back()}}, x}};
    default:
      return draw_resize(draw, x);
  }
}

Limits draw_limits(Choices& draw) {
  Limits limits;
  if (draw.one_in(2)) {
    limits.binding_alignment = 4U << draw.below(7);
    limits.max_binding_bytes = (std::uint64_t{128} << draw.below(26)) + 4 * draw.below(16);
    limits.max_workgroup_bytes = 1024U << draw.below(7);
    limits.max_workgroup_size = 1U << draw.below(11);
  }
  // In proportion, or a plan would rightly have millions of dispatches.
  limits.max_buffer_bytes = limits.max_binding_bytes << draw.below(7);
  return limits;
}

kernels::Placement draw_placement(Choices& draw, const TensorSpec& spec, int buffer, bool is_input) {
  kernels::Placement place{draw.one_in(8) ? 0 : buffer, 4 * static_cast<std::uint64_t>(draw.below(1 << 16))};
  place.capacity = place.offset + round_up(spec.bytes(), 4) + 4 * draw.below(8);
  if (is_input && draw.one_in(4)) {
    for (std::size_t axis = 0; axis < spec.shape.size(); ++axis) place.strides.push_back(draw.extent());
    place.capacity += std::uint64_t{1} << draw.below(36);
  }
  return place;
}

kernels::Target draw_target(Choices& draw, const Request& request) {
  kernels::Target target{.limits = draw_limits(draw), .prepared = draw.one_in(2)};
  if (draw.one_in(2)) {
    const kernels::Variant& variant =
        *kernels::find_variant(draw.pick(ops::get_operator(request.op).variants));
    target.kernel.variant = variant.name;
    for (const kernels::Tunable& tunable : variant.tunables) {
      if (draw.one_in(2))
        target.kernel.tunables[tunable.name] = draw.one_in(8) ? draw.extent() : draw.pick(tunable.values);
    }
  }
  if (draw.one_in(2)) {
    target.outputs.push_back(draw_placement(draw, request.outputs[0], 0, false));
    for (const TensorSpec& input : request.inputs) {
      target.inputs.push_back(draw_placement(draw, input, static_cast<int>(target.inputs.size()) + 1, true));
    }
    // A buffer has one size.
    for (kernels::Placement& input : target.inputs) {
      if (input.buffer == 0)
        target.outputs[0].capacity = std::max(target.outputs[0].capacity, input.capacity);
    }
    for (kernels::Placement& input : target.inputs) {
      if (input.buffer == 0) input.capacity = target.outputs[0].capacity;
    }
  }
  return target;
}

std::uint64_t capacity(const kernels::Slot& slot, const Request& request, const kernels::Target& target,
                       const kernels::Plan& plan, const kernels::Dispatch& dispatch) {
  if (slot.kind == kernels::SlotKind::scratch) return plan.scratch_bytes;
  if (slot.kind == kernels::SlotKind::table) return 4 * dispatch.table.size();
  if (slot.kind == kernels::SlotKind::temporary) return plan.temporaries.at(slot.index);
  if (slot.kind == kernels::SlotKind::constant)
    return round_up(plan.constants.at(slot.index)->data.size(), 16);
  const bool is_input = slot.kind == kernels::SlotKind::input;
  if (target.outputs.empty())
    return round_up((is_input ? request.inputs : request.outputs).at(slot.index).bytes(), 16);
  return (is_input ? target.inputs : target.outputs).at(slot.index).capacity;
}

}  // namespace

void planner(std::string_view bytes) {
  Choices draw(bytes);
  Request request = draw_request(draw);
  request.outputs = infer_outputs(request);
  const kernels::Target target = draw_target(draw, request);
  const kernels::Plan plan = ops::make_plan(request, target);

  const Limits& limits = target.limits;
  require(plan.dispatches.empty() == (request.outputs[0].elements() == 0),
          "just the empty outputs take no dispatch");
  require(plan.scratch_bytes <= limits.max_buffer_bytes, "scratch fits a buffer");
  for (const kernels::Dispatch& dispatch : plan.dispatches) {
    require(std::min(dispatch.grid_x, dispatch.grid_y) > 0, "a grid is not empty");
    require(std::max(dispatch.grid_x, dispatch.grid_y) <= limits.max_workgroups, "a grid fits the device");
    require(!dispatch.parameters.empty() && dispatch.parameters.size() % 4 == 0,
            "parameters come in 16 bytes");
    for (const kernels::Binding& binding : dispatch.bindings) {
      require(binding.size > 0 && binding.size % 4 == 0, "a binding is whole words");
      require(binding.size <= limits.max_binding_bytes, "a binding fits the device");
      require(binding.offset % limits.binding_alignment == 0, "a binding is aligned");
      require(binding.offset + binding.size <= capacity(binding.slot, request, target, plan, dispatch),
              "a binding lies in its buffer");
    }
  }
  if (!plan.dispatches.empty()) kernels::render_shader(*plan.dispatches.back().shader_key);
}

}  // namespace wgops::fuzz
