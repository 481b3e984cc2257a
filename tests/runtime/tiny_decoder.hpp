#pragma once

#include <wgops/graph.hpp>

namespace wgops::testing {

inline constexpr std::int64_t kTinyVocabulary = 50;
inline constexpr std::int64_t kTinyHeads = 2;
inline constexpr std::int64_t kTinyHeadSize = 16;

/// The two ways in which exporters write a cache.
enum class Cache { group_query, concat };

/// A language model of two layers with 4-bit weights, and positions for 1100 tokens.
Graph tiny_decoder(Cache cache);

}  // namespace wgops::testing
