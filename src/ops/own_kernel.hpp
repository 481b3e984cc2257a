#pragma once

#include "ops/common.hpp"

/// For operators whose kernel takes no epilogue, and needs each operand within one binding.
namespace wgops::ops {

/// The value as an expression that one dispatch can evaluate through so many bindings. Nothing if it is too
/// large.
std::optional<kernels::Expression> bindable(fusion::Lowering& lowering, const Value& value,
                                            std::int64_t bindings = 1);
/// As `bindable`, but throws Unsupported, which names the operand.
kernels::Expression bound_whole(fusion::Lowering& lowering, const Value& value, std::string_view name);
/// Whether a temporary of that size fits a binding.
bool fits_binding(const kernels::Planner& planner, std::uint64_t bytes);

/// The tensor that `emit` writes densely, as one stage. Its elements are whole words.
Value run_kernel(fusion::Lowering& lowering, const Values& inputs, const TensorSpec& result,
                 std::function<void(kernels::Planner&, const kernels::View&)> emit);

}  // namespace wgops::ops
