#pragma once

#include "fusion/lowering.hpp"

namespace wgops::fusion {

/// Slices of `data` along `axis`. A negative index counts from the end, and one out of range gives zeros.
/// The result is not empty, but `data` may be.
Value gather(Lowering& lowering, const Value& data, const Value& indices, std::size_t axis,
             const TensorSpec& result);

}  // namespace wgops::fusion
