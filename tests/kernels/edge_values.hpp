#pragma once

#include "cases/fill.hpp"
#include "kernels/random_request.hpp"

namespace wgops::test {

/// The bits of an end of the dtype's range, of a zero or an infinity, or of a number that tempts a compiler
/// to fold it. Never a subnormal float32, which WGSL may flush.
std::uint64_t edge_bits(DType dtype, Random& random);

/// Such values, with ordinary ones between them, in a cycle of a prime length.
cases::Fill edge_fill(DType dtype, Random& random);

}  // namespace wgops::test
