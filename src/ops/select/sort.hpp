#pragma once

#include "ops/terms.hpp"

namespace wgops::ops {

/// Integers of 32 or 64 bits that are in the order of `x`, of any dtype. NaN is the greatest, and the two
/// zeros are equal.
Term sort_keys(Term x);
/// int32: the positions of the `kept` least keys along the last axis, in order. Equal keys keep their order.
Term arg_sort(Term keys, std::int64_t kept);

}  // namespace wgops::ops
