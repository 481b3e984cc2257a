#pragma once

#include <map>

#include "fusion/lowering.hpp"
#include "kernels/planner.hpp"

namespace wgops::fusion {

/// Lowers to the GPU: it picks the kernel family that stores a value, and keeps intermediates in temporaries.
class Fuser final : public Lowering {
 public:
  explicit Fuser(kernels::Planner& planner) : planner_(planner) {}

  kernels::Planner& planner() const { return planner_; }

  /// Writes a value that is not empty, densely.
  void store(const Value& value, const kernels::View& output);
  /// The same for the results of one node, in as few dispatches as may be. Empty ones are skipped.
  void store(const std::vector<std::pair<Value, kernels::View>>& results);
  /// Whether several kernels had better each compute the value than read it from memory.
  bool cheap(const Value& value) const;

  /// For `kernels::Stage::nodes`: the node that is about to be lowered, and then each of its results.
  void begin_node(std::size_t node) { node_ = node; }
  void end_node(Value& result) const;

  Value materialize(const Value& value) override;
  bool affordable(std::span<const kernels::Leaf> leaves) const override;
  Ints lookup_cuts(const kernels::Leaf& leaf) const override;
  Value resample(const Value& value, const ResizeSpec& spec, const TensorSpec& result) override;

 private:
  /// A Resize that waits to see whether a map can go into its stores. Until then it is a load of `output`.
  struct Pending {
    ResizeSpec spec;
    kernels::View input;
    kernels::View output;
    std::int64_t elements = 0;
    std::int64_t input_bytes = 0;
    std::set<std::size_t> nodes;
  };

  kernels::View keep(std::shared_ptr<const HostTensor> tensor) override {
    return planner_.constant(std::move(tensor));
  }
  const Pending* pending(kernels::Slot slot) const;
  /// Runs the Resizes that the expression reads.
  void settle(const kernels::Expression& expression);
  bool store_by_resampling(const Value& value, const kernels::View& output);
  /// Shrinks a permuted load before it is permuted.
  Value resample_as_stored(const Value& input, const ResizeSpec& spec, DType dtype);
  /// Gives each crossed leaf a permutation of its own.
  void uncross(kernels::Expression& expression);
  void describe_stage(const std::set<std::size_t>& nodes, std::int64_t bytes);

  kernels::Planner& planner_;
  std::map<std::uint32_t, Pending> pending_;  ///< by temporary
  std::size_t node_ = 0;
};

}  // namespace wgops::fusion
