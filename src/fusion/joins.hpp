#pragma once

#include <span>
#include <vector>

#include "fusion/views.hpp"

/// Movement that chooses between sources. No result here is empty, but an argument may be.
namespace wgops::fusion {

Value concat(Lowering& lowering, std::vector<Value> parts, std::size_t axis);

/// `value` placed at `start` in a tensor of this shape, the rest of which is the scalar `filler`.
Value surround(Lowering& lowering, const Value& value, const Ints& start, const Shape& shape,
               const Value& filler);

/// Slices of one value along `axis`, one after another. No span is empty.
Value splice(Lowering& lowering, Value value, std::size_t axis, std::span<const Span> spans);

}  // namespace wgops::fusion
