#pragma once

#include <string_view>
#include <vector>

#include "kernels/map/expression.hpp"
#include "kernels/planner.hpp"

namespace wgops::kernels {

/// Below this many output bytes, launching costs more than any way of addressing.
inline constexpr std::int64_t kSmallOutputBytes = 256 << 10;

/// Whether one dispatch can evaluate all of the expression: shaders hold addresses and coordinates in 31
/// bits.
bool addressable(const Planner& planner, const Expression& expression);

/// Chooses a variant, and writes the expression to `output`, densely whatever its strides.
void plan_map(Planner& planner, const Expression& expression, const View& output);

/// Adds the dispatches of a variant that is already chosen.
void emit_map(Planner& planner, std::string_view variant, const Expression& expression, const View& output);

/// Copies the words that hold `range` to scratch. Returns where byte 0 of the slot's buffer would be there.
std::int64_t copy_to_scratch(Planner& planner, Slot slot, ByteRange range);

}  // namespace wgops::kernels
