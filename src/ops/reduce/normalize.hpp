#pragma once

#include "ops/operator.hpp"

namespace wgops::ops {

/// What the passes put in place of a norm that is spelled out: the input less its mean over `axes` (with
/// `centered`), over the root of its mean square plus `epsilon`. No graph can name it.
const Operator& spelled_out_norm();

}  // namespace wgops::ops
