#pragma once

#include <vector>

#include "fusion/lowering.hpp"

/// Movement that chooses between sources. No result here is empty, but an argument may be.
namespace wgops::fusion {

Value concat(Lowering& lowering, std::vector<Value> parts, std::size_t axis);

/// `value` placed at `start` in a tensor of this shape, the rest of which is the scalar `filler`.
Value surround(Lowering& lowering, const Value& value, const Ints& start, const Shape& shape,
               const Value& filler);

/// Slices of `data` along `axis`. A negative index counts from the end, and one out of range gives zeros.
Value gather(Lowering& lowering, const Value& data, const Value& indices, std::size_t axis,
             const TensorSpec& result);

}  // namespace wgops::fusion
