#pragma once

#include <wgops/types.hpp>

#include <cstddef>
#include <span>

namespace wgops::reference {

// `decode` and `encode` for runs of elements. They give the same results, several times faster.
void decode_run(DType dtype, const std::byte* elements, std::span<double> values);
void encode_run(DType dtype, std::span<const double> values, std::byte* elements);

/// The value of every bit pattern of a 16-bit float. Null for other dtypes.
const double* half_values(DType dtype);

}  // namespace wgops::reference
