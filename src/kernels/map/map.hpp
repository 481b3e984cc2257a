#pragma once

#include <string_view>
#include <vector>

#include "kernels/planner.hpp"

namespace wgops::kernels {

/// What a map computes for one element. A tree of loads and selections moves bits, of any width. In any
/// other, numbers are float32 from the loads to the store, which rounds once.
struct Expression {
  enum class Kind { load, add, select };

  Kind kind = Kind::load;
  DType dtype = DType::float32;
  View view = {};  ///< of a load, over the map's shape
  std::vector<Expression> arguments = {};
};

Expression load(View view);
Expression add(Expression a, Expression b);
Expression select(Expression condition, Expression if_true, Expression if_false);

/// Below this many output bytes, launching costs more than any way of addressing.
inline constexpr std::int64_t kSmallOutputBytes = 256 << 10;

/// Lowers an operator: chooses a variant, and writes the expression to the planner's output, seen as `shape`.
void plan_map(Planner& planner, const Expression& expression, const Shape& shape);

/// Adds the dispatches of a variant that is already chosen. `output` is dense.
void emit_map(Planner& planner, std::string_view variant, const Expression& expression, const Shape& shape,
              const View& output);

/// Copies the words that hold `range` to scratch. Returns where byte 0 of the slot's buffer would be there.
std::int64_t copy_to_scratch(Planner& planner, Slot slot, ByteRange range);

}  // namespace wgops::kernels
