#pragma once

#include "kernels/matmul/product.hpp"

namespace wgops::kernels {

/// A batch of matrices. The last axis of `space` runs along a row, and the ones before it count the rows.
struct Matrices {
  View view;
  Shape space;
  std::size_t batch_axes = 0;  ///< the first ones

  std::int64_t rows() const;
  std::int64_t batch() const;
};

/// How a row of scores becomes weights.
struct Weighting {
  /// Unless 0, row `i` sees only the keys up to `past + i % causal_period`.
  std::int64_t causal_period = 0;
  std::int64_t past = 0;
  /// Weights that would be NaN are 0: those of a row with a NaN or an infinite score, or with no finite one.
  bool nan_to_zero = false;
};

/// softmax(scores(Q K')) V, whose scores are never stored.
struct Attention {
  Matrices queries, keys, values;
  /// Float32. Its `given` leaf is the product, and its points are the batches, the queries and the keys.
  Expression scores;
  Weighting weighting;

  Shape result() const { return {queries.batch(), queries.rows(), values.space.back()}; }
};

/// False where two products and a Softmax are the faster. `scores` is the batches, the queries and the keys.
bool attention_pays(const Planner& planner, const Shape& scores, std::int64_t value_size,
                    const Weighting& weighting);
/// Whether the operands fit their bindings, and a tile a workgroup.
bool attention_fits(const Planner& planner, const Attention& problem);
bool attention_takes(const Planner& planner, const Attention& problem, Epilogue epilogue);
void plan_attention(Planner& planner, const Attention& problem, Epilogue epilogue);

}  // namespace wgops::kernels
