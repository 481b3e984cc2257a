#include "kernels/planner.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/temporaries.hpp"

namespace wgops::kernels {
namespace {

constexpr std::size_t kMaxDispatches = 1 << 17;
/// A split plan would otherwise compile a shader for each of its boxes.
constexpr std::size_t kMaxBakedDispatches = 32;

View view_of(Slot slot, const TensorSpec& spec, const Placement& placement) {
  View view{slot, spec.dtype, static_cast<std::int64_t>(placement.offset), placement.strides};
  if (view.strides.empty()) view.strides = dense_strides(spec.shape);
  for (std::int64_t& stride : view.strides) stride *= view.element_bytes();
  return view;
}

void check_tunable(const std::string& name, std::int64_t value, const Limits& limits) {
  if (name == "WORKGROUP_SIZE") {
    if (value < 1) fail("WORKGROUP_SIZE is {}, but must be positive", value);
    if (value <= limits.max_workgroup_size) return;
    fail<Unsupported>("WORKGROUP_SIZE is {}, past the device's limit of {}", value,
                      limits.max_workgroup_size);
  }
  if (name == "FUSE") {
    if (value != 0 && value != 1) fail<Unsupported>("FUSE is {}, but must be 0 or 1", value);
    return;
  }
  for (const Variant& variant : all_variants()) {
    const auto found = std::ranges::find(variant.tunables, name, &Tunable::name);
    if (found == variant.tunables.end()) continue;
    if (std::ranges::count(found->values, value) > 0) return;
    fail<Unsupported>("{} is {}, but must be one of {}", name, value, found->values);
  }
  fail("unknown tunable {} = {}", name, value);
}

}  // namespace

Planner::Planner(Target target, const std::vector<TensorSpec>& inputs, const std::vector<TensorSpec>& outputs)
    : target_(std::move(target)), choice_(target_.kernel) {
  for (std::uint32_t i = 0; i < inputs.size(); ++i)
    inputs_.push_back(view_of({SlotKind::input, i}, inputs[i], target_.inputs[i]));
  for (std::uint32_t i = 0; i < outputs.size(); ++i)
    outputs_.push_back(view_of({SlotKind::output, i}, outputs[i], target_.outputs[i]));
  plan_.outputs = outputs;
  if (!choice_.variant.empty() && find_variant(choice_.variant) == nullptr)
    fail("unknown variant '{}'", choice_.variant);
  for (const auto& [name, value] : choice_.tunables) check_tunable(name, value, limits());
}

std::optional<View> Planner::sole_output(std::size_t index) const {
  const bool alone =
      std::ranges::count(target_.outputs, target_.outputs[index].buffer, &Placement::buffer) == 1;
  return alone ? std::optional(outputs_[index]) : std::nullopt;
}

std::string_view Planner::choose(std::string kind, const std::vector<Candidate>& candidates) {
  Stage& stage =
      plan_.stages.emplace_back(Stage{.first_dispatch = plan_.dispatches.size(), .kind = std::move(kind)});
  for (const Candidate& candidate : candidates) stage.applicable.emplace_back(candidate.variant);

  choice_ = target_.kernel;
  stage.reason = "it was asked for";
  if (target_.tuning != nullptr && choice_.variant.empty() && target_.tuning->contains(stage.kind)) {
    const KernelChoice& tuned = target_.tuning->at(stage.kind);
    for (const auto& [name, value] : tuned.tunables) check_tunable(name, value, limits());
    if (tuned.variant.empty() || std::ranges::count(stage.applicable, tuned.variant) > 0) {
      choice_.tunables.insert(tuned.tunables.begin(), tuned.tunables.end());
      choice_.variant = tuned.variant;
      stage.reason = "the tuning file names it";
    }
  }
  auto chosen = std::ranges::find(candidates, choice_.variant, &Candidate::variant);
  if (chosen == candidates.end()) {
    chosen = candidates.begin();
    stage.reason = chosen->reason;
  }
  stage.variant = chosen->variant;
  return chosen->variant;
}

void Planner::plan_once(Signature problem, const std::function<void()>& plan) {
  end_stage();
  problem.add(scratch_used_);
  if (const auto found = solved_.find(problem.bytes()); found != solved_.end())
    return repeat(found->second, problem.slots());
  const std::int64_t scratch = scratch_used_;
  const std::size_t first_temporary = plan_.temporaries.size();
  plan();
  if (scratch_used_ != scratch) return;
  solved_[problem.bytes()] = {problem.slots(), plan_.stages.size() - 1, plan_.dispatches.size(),
                              first_temporary, plan_.temporaries.size()};
}

void Planner::repeat(const Solved& solved, const std::vector<Slot>& slots) {
  const auto shift = static_cast<std::uint32_t>(plan_.temporaries.size() - solved.first_temporary);
  for (std::size_t i = solved.first_temporary; i < solved.end_temporary; ++i)
    plan_.temporaries.push_back(plan_.temporaries[i]);
  plan_.stages.push_back(plan_.stages[solved.stage]);
  const std::size_t first = std::exchange(stage().first_dispatch, plan_.dispatches.size());
  for (std::size_t i = first; i < solved.end_dispatch; ++i) {
    Dispatch dispatch = plan_.dispatches[i];
    for (Binding& binding : dispatch.bindings) {
      Slot& slot = binding.slot;
      if (const auto found = std::ranges::find(solved.slots, slot); found != solved.slots.end()) {
        slot = slots[found - solved.slots.begin()];
      } else if (slot.kind == SlotKind::temporary) {
        slot.index += shift;
      }
    }
    add(std::move(dispatch));
  }
}

Plan Planner::finish() && {
  const std::string& asked = target_.kernel.variant;
  if (!asked.empty() && !plan_.stages.empty() &&
      std::ranges::count(plan_.stages, asked, &Stage::variant) == 0) {
    fail<Unsupported>("variant {} does not apply here; these do: {}", asked,
                      fmt::join(plan_.main_stage().applicable, ", "));
  }
  share_temporaries(plan_);
  for (const std::uint64_t bytes : plan_.temporaries) {
    if (bytes <= limits().max_buffer_bytes) continue;
    fail<Unsupported>("an intermediate tensor takes {} bytes, but the device's largest buffer has {}", bytes,
                      limits().max_buffer_bytes);
  }
  return std::move(plan_);
}

std::string_view slot_name(SlotKind kind) {
  constexpr std::array kNames{"input", "output", "scratch", "table", "temporary", "constant", "weight"};
  return kNames.at(static_cast<std::size_t>(kind));
}

const Stage& Plan::main_stage() const {
  static const Stage none;
  return stages.empty() ? none : *std::ranges::max_element(stages, {}, &Stage::bytes);
}

std::int64_t Planner::tunable(std::string_view name, std::int64_t fallback) const {
  const auto found = choice_.tunables.find(name);
  return found == choice_.tunables.end() ? fallback : found->second;
}

std::int64_t Planner::workgroup_size(std::int64_t fallback) const {
  return tunable("WORKGROUP_SIZE", std::min<std::int64_t>(fallback, limits().max_workgroup_size));
}

bool Planner::has_native(DType dtype) const {
  return dtype_size(dtype) >= 4 || (dtype == DType::float16 && features().shader_f16);
}

bool Planner::bakes() const {
  const std::size_t earlier = plan_.stages.empty() ? 0 : plan_.stages.back().first_dispatch;
  return prepared() && plan_.dispatches.size() - earlier < kMaxBakedDispatches && tunable("BAKE", 1) == 1;
}

View Planner::temporary(const TensorSpec& spec) {
  plan_.temporaries.push_back(round_up(spec.bytes(), 16));
  return view_of({SlotKind::temporary, static_cast<std::uint32_t>(plan_.temporaries.size() - 1)}, spec, {});
}

View Planner::constant(std::shared_ptr<const HostTensor> tensor) {
  const View view =
      view_of({SlotKind::constant, static_cast<std::uint32_t>(plan_.constants.size())}, tensor->spec, {});
  plan_.constants.push_back(std::move(tensor));
  return view;
}

View Planner::weight(std::size_t index, const TensorSpec& spec) {
  return view_of({SlotKind::weight, static_cast<std::uint32_t>(index)}, spec, {});
}

View Planner::allocate(const Shape& shape, DType dtype) {
  const View view{
      {SlotKind::scratch, 0}, dtype, round_up(scratch_used_, alignment()), dense_byte_strides(shape, dtype)};
  scratch_used_ = round_up(reach(view, shape).end, 16);
  if (scratch_used_ > most_scratch()) {
    fail<Unsupported>("it needs {} bytes of scratch, but the device's largest buffer has {}", scratch_used_,
                      most_scratch());
  }
  plan_.scratch_bytes = std::max<std::uint64_t>(plan_.scratch_bytes, scratch_used_);
  return view;
}

std::int64_t Planner::scratch_room() const {
  return round_down(most_scratch(), 16) - round_up(scratch_used_, alignment());
}

std::int64_t Planner::most_scratch() const {
  const std::uint64_t segment = target_.segment_bytes > 0 ? target_.segment_bytes : kMaxTensorBytes;
  return static_cast<std::int64_t>(std::min(limits().max_buffer_bytes, segment));
}

ByteRange Planner::window(Slot slot, ByteRange range) const {
  std::int64_t end = round_up(range.end, 16);
  if (const Placement* place = placement(slot)) {
    end = static_cast<std::int64_t>(std::min<std::uint64_t>(end, round_down(place->capacity, 4)));
  }
  return {round_down(range.begin, alignment()), end};
}

std::int64_t Planner::binding_bytes() const {
  // Half a segment at most, so that scratch can join a binding's worth from both sides of a seam.
  const std::uint64_t half_segment = target_.segment_bytes > 0 ? target_.segment_bytes / 2 : kMaxTensorBytes;
  return static_cast<std::int64_t>(
      std::min<std::uint64_t>({limits().max_binding_bytes, half_segment, (1U << 31) - 4096}));
}

bool Planner::fits(Slot slot, ByteRange range) const {
  const ByteRange bound = window(slot, range);
  return bound.end - bound.begin <= binding_bytes() && !seam(slot, range);
}

std::optional<std::int64_t> Planner::seam(Slot slot, ByteRange range) const {
  const Placement* place = placement(slot);
  const auto segment =
      static_cast<std::int64_t>(place != nullptr ? place->segment_bytes : target_.segment_bytes);
  if (segment == 0) return {};
  const std::int64_t next = round_down(range.begin, segment) + segment;
  return next < range.end ? std::optional(next) : std::nullopt;
}

bool Planner::reaches(Slot slot, ByteRange range, std::int64_t bytes) const {
  return window(slot, range).end >= round_up(range.end, bytes);
}

bool Planner::same_buffer(Slot a, Slot b) const {
  const Placement* first = placement(a);
  const Placement* second = placement(b);
  return first != nullptr && second != nullptr ? first->buffer == second->buffer : a == b;
}

void Planner::add(Dispatch dispatch) {
  if (plan_.dispatches.size() == kMaxDispatches) {
    fail<Unsupported>("it needs over {} dispatches with bindings of {} bytes", kMaxDispatches,
                      binding_bytes());
  }
  plan_.dispatches.push_back(std::move(dispatch));
}

const Placement* Planner::placement(Slot slot) const {
  if (slot.kind == SlotKind::input) return &target_.inputs[slot.index];
  return slot.kind == SlotKind::output ? &target_.outputs[slot.index] : nullptr;
}

std::int64_t Planner::alignment() const { return std::max<std::int64_t>(limits().binding_alignment, 16); }

}  // namespace wgops::kernels
