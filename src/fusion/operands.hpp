#pragma once

#include <functional>
#include <optional>

#include "fusion/lowering.hpp"

namespace wgops::fusion {

/// Whether the leaf may differ from one point to the next along an axis of this extent.
bool varies_along(const kernels::Leaf& leaf, std::size_t axis, std::int64_t extent);

/// Gives nothing for a function whose operands should be moved in its stead. It must take a leaf.
using Move = std::function<std::optional<Value>(const Value&)>;

/// Rearranges a value along one axis by rearranging its operands: `move(f(a, b))` becomes
/// `f(move(a), move(b))`. The value is aligned, with `axis` single, and that axis ends up `extent` long.
Value move_operands(Lowering& lowering, const Value& value, std::size_t axis, std::int64_t extent,
                    const Move& move);

}  // namespace wgops::fusion
