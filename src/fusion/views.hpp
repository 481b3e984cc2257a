#pragma once

#include <optional>

#include "fusion/lowering.hpp"

/// Movement as changes to strides. No value here is empty. Each is materialized first only if an earlier
/// reshape has left its axes out of step with its expression's.
namespace wgops::fusion {

/// The value, with each of its axes a run of one or more of its expression's. `single` is a run of one.
Value aligned(Lowering& lowering, Value value, std::optional<std::size_t> single = {});
/// Where each axis's run begins in an aligned value's space, and where the last ends.
std::vector<std::size_t> axis_starts(const Value& value);

/// The axes of an expression in the order of the memory that matters most to it, outermost first: that of a
/// producer's result, or else of its largest load. Their own order if no load follows every axis.
std::vector<std::size_t> leading_order(const Lowering& lowering, const kernels::Expression& expression);
/// The value as one load with a stride for each of its axes. It is stored first only if it is none.
kernels::View strided(Lowering& lowering, const Value& value);

Value reshape(Value value, const Shape& shape);
Value broadcast(Lowering& lowering, Value value, const Shape& shape);
Value tile(Lowering& lowering, Value value, const Ints& repeats);
Value transpose(Lowering& lowering, Value value, const Ints& perm);

struct Span {
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

/// Elements from outside the value are unspecified.
Value slice(Lowering& lowering, const Value& value, std::size_t axis, const Span& span);

}  // namespace wgops::fusion
