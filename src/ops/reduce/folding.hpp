#pragma once

#include "kernels/reduce/reduce.hpp"
#include "ops/common.hpp"

/// Reductions and normalisations of values that are not empty.
namespace wgops::ops {

using Axes = std::vector<std::size_t>;

struct Folding {
  kernels::Fold fold = kernels::Fold::add;
  float epsilon = 0;
  bool last_of_ties = false;
};

/// What sums are held in: float32 for narrower floats, and 32 bits for narrow integers and bools.
DType widened(DType dtype);

/// The folded axes stay, with the extent 1. The dtype is widened.
Value fold_axes(fusion::Lowering& lowering, const Value& value, const Axes& axes, const Folding& folding);
/// The shift and the factor of a normalisation, as float32 and in that shape.
std::pair<Value, Value> fold_coefficients(fusion::Lowering& lowering, const Value& value, const Axes& axes,
                                          const Folding& folding);
/// float32, in the value's shape.
Value normalize(fusion::Lowering& lowering, const Value& value, const Axes& axes, const Folding& folding);

/// The producer behind `normalize`. Its input's space is in the order of its results.
class Normalizing final : public fusion::Producer {
 public:
  Normalizing(kernels::Normalization of, fusion::Trace from) : problem(std::move(of)), trace(from) {}

  bool takes(const kernels::Planner& planner, const kernels::Epilogue& epilogue) const override;
  std::int64_t run(fusion::Lowering& lowering, const kernels::Epilogue& epilogue) const override;

  const kernels::Normalization problem;
  const fusion::Trace trace;
};

}  // namespace wgops::ops
