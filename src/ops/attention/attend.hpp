#pragma once

#include <optional>

#include "ops/common.hpp"

/// Attention as two products and a Softmax, for the operators that spell its operands in different ways.
namespace wgops::ops {

/// The extents of an attention. A key's or a value's head serves `heads / key_heads` of the queries'.
struct AttentionShape {
  std::int64_t batch = 0;
  std::int64_t heads = 0;
  std::int64_t key_heads = 0;
  std::int64_t queries = 0;
  std::int64_t keys = 0;  ///< the past ones too
  std::int64_t past = 0;
  std::int64_t size = 0;
  std::int64_t value_size = 0;

  Shape scores() const { return {batch, heads, queries, keys}; }
  /// Adds the past keys and values at `input` and after it, if they are given, and checks their shapes.
  void add_past(const Request& request, std::size_t input);
  /// The result, as (batch, queries, heads * value_size) if `joined`, and the present keys and values.
  Specs outputs(DType dtype, bool joined) const;
};

/// An input as (batch, heads, tokens, size). One of rank 3 has `heads` joined in its last axis.
Shape head_shape(const Request& request, std::size_t input, std::string_view attribute);
Value split_heads(fusion::Lowering& lowering, const Value& value, std::int64_t heads);
Value join_heads(fusion::Lowering& lowering, const Value& value);
/// `past` may be null.
Value after_past(fusion::Lowering& lowering, const Value* past, const Value& value);

/// For a value that is read more than once: a producer's epilogue can serve only one reader.
Value for_many_readers(fusion::Lowering& lowering, const Value& value);
/// As `as_dtype`, for a value that may be empty.
Value rounded_to(fusion::Lowering& lowering, const Value& value, DType dtype);

inline std::vector<std::string_view> attention_variants() {
  return {"attention_tiled", "attention_decode", "matmul_tiled", "matmul_stream", "normalize_rows"};
}

/// How far the scores have come, as ONNX's `qk_matmul_output_mode` counts.
enum class ScoreStep { scaled, capped, masked, weighted };

/// The tensors are split into heads, and the masks broadcast to the scores.
struct Attention {
  AttentionShape shape;
  Value q, k, v;
  double scale = 0;  ///< 0 for one over the root of the size
  double softcap = 0;
  std::optional<Value> added = {};  ///< float32
  std::optional<Value> seen = {};   ///< bool
  bool causal = false;              ///< query i sees the keys up to `shape.past + i`
  std::optional<ScoreStep> wanted = {};

  void add(fusion::Lowering& lowering, const Value& more);
  void allow_only(fusion::Lowering& lowering, const Value& these);
};

/// The result, and then the scores if they are wanted: float32 or of the queries' dtype, and split into
/// heads. A query that sees no key gives zeros.
Values attend(fusion::Lowering& lowering, Attention attention);

}  // namespace wgops::ops
