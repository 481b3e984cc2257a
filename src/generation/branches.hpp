#pragma once

#include <wgops/graph.hpp>

#include <cstdint>

namespace wgops::generation {

/// Replaces each If that the length of `attention_mask` alone decides by the branch for `length` tokens.
/// Phi-3 picks its rotary tables so, and a cache is only right if all its keys were turned by one table.
void take_branches(Graph& decoder, std::int64_t length);

}  // namespace wgops::generation
