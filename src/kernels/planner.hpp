#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "kernels/plan.hpp"
#include "kernels/signature.hpp"
#include "kernels/view.hpp"

namespace wgops::kernels {

/// A variant that applies to the problem, and what to tell the user if it is the one preferred.
struct Candidate {
  std::string_view variant;
  std::string_view reason;
};

/// A plan in the making: the operands' views, the choices in force, and the dispatches so far.
class Planner {
 public:
  /// `target` has a placement for each operand.
  Planner(Target target, const std::vector<TensorSpec>& inputs, const std::vector<TensorSpec>& outputs);

  /// In the operand's own shape.
  const View& input(std::size_t index) const { return inputs_[index]; }
  const View& output(std::size_t index) const { return outputs_[index]; }
  /// Nothing if it shares its buffer with another output.
  std::optional<View> sole_output(std::size_t index) const;
  /// Makes the kernels read another place in the input's stead.
  void redirect_input(std::size_t index, View view) { inputs_[index] = std::move(view); }

  const Limits& limits() const { return target_.limits; }
  const Features& features() const { return target_.features; }
  /// Whether a shader can load and store one element, and leave its neighbours alone.
  bool has_native(DType dtype) const;
  /// Empty unless the caller forces one.
  std::string_view asked_variant() const { return target_.kernel.variant; }
  bool prepared() const { return target_.prepared; }

  /// Begins a stage, and settles its variant: the caller's, else the tuning's, else the first candidate.
  std::string_view choose(std::string kind, const std::vector<Candidate>& candidates);
  /// Has `plan` add one stage, unless an earlier problem had the same signature: its stage is then repeated
  /// on this one's buffers.
  void plan_once(Signature problem, const std::function<void()>& plan);
  std::int64_t tunable(std::string_view name, std::int64_t fallback) const;
  std::int64_t workgroup_size(std::int64_t fallback) const;
  /// Whether the next dispatch's parameters should be constants of its shader.
  bool bakes() const;

  /// Drops the tuning's values, which would otherwise sway the next stage's list of candidates.
  void end_stage() { choice_ = target_.kernel; }

  Stage& stage() { return plan_.stages.back(); }
  const std::vector<Dispatch>& dispatches() const { return plan_.dispatches; }

  /// A dense tensor in a buffer that others have before its first use and after its last.
  View temporary(const TensorSpec& spec);
  View constant(std::shared_ptr<const HostTensor> tensor);
  const HostTensor& constant_at(Slot slot) const { return *plan_.constants[slot.index]; }
  /// One of the tensors that a loaded model keeps on the device.
  static View weight(std::size_t index, const TensorSpec& spec);
  /// A dense tensor in the scratch buffer.
  View allocate(const Shape& shape, DType dtype);
  /// What `allocate` can still give.
  std::int64_t scratch_room() const;
  /// Lets later dispatches reuse what was allocated since `scratch_used` returned `used`.
  void release_scratch(std::int64_t used) { scratch_used_ = used; }
  std::int64_t scratch_used() const { return scratch_used_; }

  /// The part of a buffer to bind for `range`: aligned, and in whole 16 bytes where the buffer has them.
  ByteRange window(Slot slot, ByteRange range) const;
  /// The most that one binding holds. Under 2^31, so that shaders can hold addresses in 32 bits.
  std::int64_t binding_bytes() const;
  /// The most that a window adds to its range.
  std::int64_t window_slack() const { return alignment() + 16; }
  bool fits(Slot slot, ByteRange range) const;
  /// The first place inside `range` where one segment of the buffer ends and the next begins.
  std::optional<std::int64_t> seam(Slot slot, ByteRange range) const;
  /// Whether `range` can be bound as an array of `bytes`-wide vectors without passing the buffer's end.
  bool reaches(Slot slot, ByteRange range, std::int64_t bytes) const;
  bool same_buffer(Slot a, Slot b) const;

  void add(Dispatch dispatch);
  /// Throws if the caller's variant applied to no stage.
  Plan finish() &&;

 private:
  /// Where in the plan a problem's stage, and the temporaries that it made, lie.
  struct Solved {
    std::vector<Slot> slots;
    std::size_t stage = 0;
    std::size_t end_dispatch = 0;
    std::size_t first_temporary = 0;
    std::size_t end_temporary = 0;
  };

  void repeat(const Solved& solved, const std::vector<Slot>& slots);
  const Placement* placement(Slot slot) const;
  std::int64_t alignment() const;
  std::int64_t most_scratch() const;

  Target target_;
  KernelChoice choice_;  ///< of the stage at hand
  std::vector<View> inputs_;
  std::vector<View> outputs_;
  Plan plan_;
  std::unordered_map<std::string, Solved> solved_;  ///< by signature
  std::int64_t scratch_used_ = 0;
};

}  // namespace wgops::kernels
