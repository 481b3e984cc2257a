#pragma once

#include "ops/terms.hpp"

namespace wgops::ops {

/// Turns pairs of the first elements of each row of `x`, which is float32. `cosines` and `sines` have an
/// element for each pair, and broadcast to it. A pair is two neighbours if `interleaved`, and else an element
/// of each half.
Term rotate(Term x, Term cosines, Term sines, bool interleaved);

}  // namespace wgops::ops
