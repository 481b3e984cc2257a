#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fusion/fuser.hpp"
#include "ops/operator.hpp"

namespace wgops::ops {

/// The operands of an operator or of a graph.
struct Signature {
  Specs inputs;
  Specs outputs;
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::vector<InPlace> in_place = {};
};

/// Checks the limits and where the operands lie, and has `lower` store the outputs, given the inputs' values.
kernels::Plan plan_placed(Signature signature, kernels::Target target,
                          const std::function<void(fusion::Fuser&, Values)>& lower);

/// Fills in absent placements: each operand starts a buffer of its own, whose size is rounded up to
/// `padding`.
kernels::Target with_own_buffers(kernels::Target target, const Specs& inputs, const Specs& outputs,
                                 std::uint64_t padding);

}  // namespace wgops::ops
