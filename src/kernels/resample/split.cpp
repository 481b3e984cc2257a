#include <algorithm>

#include "core/shape.hpp"
#include "kernels/map/map.hpp"
#include "kernels/resample/problem.hpp"

namespace wgops::kernels {
namespace {

/// Bounds the loops of one invocation: drivers cut long ones short or reset the device.
constexpr std::int64_t kMaxInvocationTaps = 4096;
constexpr std::int64_t kMaxAccumulatorBytes = 256 << 20;
/// Inputs on both sides of a seam are joined in scratch, about this many at once.
constexpr std::int64_t kSeamBytes = 32 << 20;

std::int64_t distance(const ResampleAxis& axis) { return (axis.tap_count - 1) * axis.stride; }

/// The bytes from an output's first tap to its last.
std::int64_t tap_span(const Resampling& problem) {
  std::int64_t span = problem.input.element_bytes();
  for (const ResampleAxis& axis : problem.axes) span += distance(axis);
  return span;
}

/// The axis whose taps must be divided among dispatches before even one output can be computed, if any.
std::optional<std::size_t> overlong_axis(const Planner& planner, const Resampling& problem) {
  const Resampling one = problem.part({Ints(problem.axes.size(), 0), Shape(problem.axes.size(), 1)});
  const std::int64_t room = planner.binding_bytes() - planner.window_slack();

  auto worst = problem.axes.end();
  if (tap_span(problem) > room) {
    worst = std::ranges::max_element(problem.axes, {}, distance);
  } else if (problem.taps() > kMaxInvocationTaps || one.table_bytes() > planner.binding_bytes()) {
    worst = std::ranges::max_element(problem.axes, {}, &ResampleAxis::tap_count);
  }
  if (worst == problem.axes.end() || worst->tap_count == 1) return {};
  return worst - problem.axes.begin();
}

void emit_boxes(Planner& planner, const Resampling& problem, std::string_view variant) {
  const std::int64_t most_joined =
      std::min({std::max(kSeamBytes, 4 * tap_span(problem)), planner.binding_bytes() - planner.window_slack(),
                planner.scratch_room() - 16});
  const auto fits = [&](const Box& box) {
    const Resampling part = problem.part(box);
    const ByteRange read = part.input_range();
    return part.table_bytes() <= planner.binding_bytes() &&
           planner.fits(part.output.slot, part.output_range()) &&
           (planner.seam(part.input.slot, read) ? read.end - read.begin <= most_joined
                                                : planner.fits(part.input.slot, read));
  };
  for_each_flat_box(problem.shape(), fits, [&](const Box& box) {
    Resampling part = problem.part(box);
    part.simplify();
    const std::int64_t scratch_used = planner.scratch_used();
    if (planner.seam(part.input.slot, part.input_range())) {
      part.input.offset += copy_to_scratch(planner, part.input.slot, part.input_range());
      part.input.slot = {SlotKind::scratch, 0};
    }
    if (variant == "resample_march" && march_applies(planner, part)) {
      emit_march(planner, part);
    } else if ((variant == "resample_tile" || variant == "resample_march") && tile_applies(planner, part)) {
      emit_tile(planner, part);
    } else {
      emit_gather(planner, part, variant != "resample_gather" && channels_apply(part));
    }
    planner.release_scratch(scratch_used);
  });
}

/// Sums the problem into its float32 output, a few taps at a time.
void emit_sums(Planner& planner, Resampling problem) {
  const std::optional<std::size_t> overlong = overlong_axis(planner, problem);
  if (!overlong) {
    emit_boxes(planner, problem, "resample_channels");
    return;
  }
  ResampleAxis& axis = problem.axes[*overlong];
  const std::int64_t count = axis.tap_count;
  axis.tap_count = count / 2;
  emit_sums(planner, problem);
  axis.first_tap += count / 2;
  axis.tap_count = count - count / 2;
  problem.accumulate = true;
  emit_sums(planner, problem);
}

/// A fused map counts its points from the output's start, so a problem that must be cut does without.
void emit_unfused(Planner& planner, Resampling problem, std::string_view variant) {
  Expression after = *std::exchange(problem.after, nullptr);
  const View output =
      std::exchange(problem.output, planner.temporary({problem.resampled, {volume(after.space)}}));
  emit_split(planner, problem, variant);
  problem.output.strides = dense_byte_strides(after.space, problem.resampled);
  *std::ranges::find(after.leaves, Leaf::Kind::given, &Leaf::kind) = load_leaf(problem.output, after.space);
  emit_map(planner, "map_runs", after, output);
}

}  // namespace

void emit_split(Planner& planner, const Resampling& problem, std::string_view variant) {
  if (problem.after != nullptr &&
      (overlong_axis(planner, problem) || problem.table_bytes() > planner.binding_bytes() ||
       !planner.fits(problem.input.slot, problem.input_range()) ||
       !planner.fits(problem.output.slot, problem.output_range()))) {
    emit_unfused(planner, problem, variant);
    return;
  }
  if (!overlong_axis(planner, problem)) {
    emit_boxes(planner, problem, variant);
    return;
  }
  const std::int64_t most =
      std::max<std::int64_t>(std::min(kMaxAccumulatorBytes, planner.scratch_room() / 2) / 4, 1);
  const View accumulator = planner.allocate({std::min(most, volume(problem.shape()))}, DType::float32);
  const auto fits = [&](const Box& box) { return volume(box.shape) <= most; };
  for_each_flat_box(problem.shape(), fits, [&](const Box& box) {
    Resampling sums = problem.part(box);
    Resampling conversion = sums;
    sums.output = accumulator;
    for (ResampleAxis& axis : sums.axes) axis.uncrop();
    emit_sums(planner, sums);

    conversion.input = accumulator;
    const Ints strides = dense_byte_strides(box.shape, DType::float32);
    for (std::size_t i = 0; i < strides.size(); ++i) conversion.axes[i].mark_filtered(strides[i]);
    conversion.simplify();
    emit_boxes(planner, conversion, "resample_channels");
  });
}

}  // namespace wgops::kernels
