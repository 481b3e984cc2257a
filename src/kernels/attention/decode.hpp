#pragma once

#include <optional>

#include "kernels/map/expression.hpp"
#include "kernels/planner.hpp"

namespace wgops::kernels {

inline constexpr std::string_view kDecodeVariant = "attention_decode";

/// One query for each head attends to a cache. With a `position`, a new key and value join the cache first,
/// and how full it is, is a number on the GPU.
struct Decoding {
  /// Float32 (batch, heads, size). With a position, the `key_heads` keys and the values follow the queries.
  Expression token;
  std::optional<Expression> position;  ///< int32 (batch): how many keys come before it
  View keys, values;                   ///< dense (batch, key_heads, capacity, size), at multiples of 16 bytes
  std::int64_t batch = 0;
  std::int64_t heads = 0;
  std::int64_t key_heads = 0;
  std::int64_t size = 0;  ///< a multiple of 8
  std::int64_t capacity = 0;
  std::int64_t most_keys = 0;  ///< no later key is seen
  std::int64_t window = 0;     ///< unless 0, only so many keys are, its own included
  float scale = 0;
  float softcap = 0;
};

/// Whether a workgroup has room for heads of that size, and the caller asks for no other variant.
bool can_decode(const Planner& planner, std::int64_t size);
/// The output is floats (batch, heads, size).
void plan_decoding(Planner& planner, const Decoding& problem, const View& output);

}  // namespace wgops::kernels
