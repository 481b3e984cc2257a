#pragma once

#include "kernels/attention/attention.hpp"
#include "ops/common.hpp"

namespace wgops::ops {

/// softmax(scores) values, as float32 and in one kernel that stores no scores. Nothing unless the scores are
/// a map over a product that has not run, and such a kernel is the faster.
std::optional<Value> fused_attention(fusion::Lowering& lowering, const Value& scores, const Value& values,
                                     const kernels::Weighting& weighting);

/// MatMul(Softmax(X), V), with NaN weights as zeros if `nan_to_zero`. Only the passes make such nodes.
const Operator& spelled_out_attention();

}  // namespace wgops::ops
