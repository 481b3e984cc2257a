#pragma once

#include <optional>
#include <vector>

#include "fusion/lowering.hpp"

namespace wgops::fusion {

/// Lowers to the host, for the arithmetic on shapes that planning depends on. Its values are a few elements
/// each.
class HostEvaluator final : public Lowering {
 public:
  /// Nothing if the value took a function that only the GPU has.
  std::optional<HostTensor> evaluate(const Value& value);

  bool computes_float64() const override { return true; }
  Value materialize(const Value& value) override;
  bool affordable(std::span<const kernels::Leaf> /*leaves*/) const override { return true; }
  Ints lookup_cuts(const kernels::Leaf& leaf) const override { return {0, leaf.lookup->count}; }

 private:
  kernels::View hold(std::shared_ptr<const HostTensor> tensor) override;
  const HostTensor& held(kernels::Slot slot) const override { return *tensors_[slot.index]; }
  std::uint64_t leaf_bits(const kernels::Leaf& leaf, const Ints& point) const;

  std::vector<std::shared_ptr<const HostTensor>> tensors_;
  bool failed_ = false;
};

}  // namespace wgops::fusion
