#include <algorithm>
#include <numeric>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "fusion/views.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

Ints permutation(const Request& request) {
  const auto rank = std::ssize(request.inputs[0].shape);
  Ints reversed(rank);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  Ints perm = get_ints(request.attributes, "perm").value_or(reversed);
  if (std::ssize(perm) != rank) fail("perm {} must have {} values, the rank of x", perm, rank);
  for (const std::int64_t axis : perm) {
    if (axis < 0 || axis >= rank)
      fail("perm {} holds {}, but the axes of x are 0 to {}", perm, axis, rank - 1);
    if (std::ranges::count(perm, axis) > 1) fail("perm {} names axis {} twice", perm, axis);
  }
  return perm;
}

Specs infer_transpose(const Request& request) {
  const TensorSpec& x = request.inputs[0];
  TensorSpec y{x.dtype};
  for (const std::int64_t axis : permutation(request)) y.shape.push_back(x.shape[axis]);
  return {y};
}

Values lower_transpose(const Call& call) {
  return list_of(transpose(call.lowering, call.inputs[0], permutation(call.request)));
}

}  // namespace

Operators transpose_operators() {
  return {{
      .id = "ai.onnx.Transpose",
      .summary = "Permutes the axes, keeping every bit.",
      .dtypes = "all",
      .inputs = {{"x", "data", "any rank"}},
      .outputs = {{"y", "transposed", "its axis i is axis perm[i] of x"}},
      .attributes = {{"perm", "integers: each axis of x once (default: the axes reversed)"}},
      .variants = {"permute_blocks", "permute_tile", "map_runs", "map_gather"},
      .infer = infer_transpose,
      .lower = lower_transpose,
  }};
}

}  // namespace wgops::ops
