#pragma once

#include "ops/terms.hpp"

/// Tensors that are quantized in blocks.
namespace wgops::ops {

/// The attribute `bits`.
std::int64_t bits_attribute(const Decomposition& terms);
/// The attribute `block_size`, a power of two from 16 on.
std::int64_t block_attribute(const Decomposition& terms, std::optional<std::int64_t> usual = {});

/// The fields of each uint8, the lowest first, one after another along the last axis.
Term unpack_bits(Term bytes, std::int64_t bits);
/// Each element `block` times along an axis, which is then cut to `length`.
Term repeat_blocks(Term values, std::int64_t axis, std::int64_t block, std::int64_t length);

}  // namespace wgops::ops
