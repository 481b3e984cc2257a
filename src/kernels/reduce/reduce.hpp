#pragma once

#include <optional>
#include <string_view>

#include "kernels/epilogue/epilogue.hpp"

namespace wgops::kernels {

enum class Fold {
  add,
  mul,
  max,
  min,
  /// The greatest 32-bit element's rank, over its position or the complement of that, as a uint64.
  arg_max,
  arg_min,
  /// Those that follow give two float32 in a uint64: the `shift` and the `factor` of a normalisation.
  softmax,      ///< exp(x - shift) * factor
  log_softmax,  ///< x - shift - factor
  standardize,  ///< (x - shift) * factor, which has mean 0 and variance 1
  rms,          ///< x * factor, which has a mean square of 1
};

/// As the templates know it.
std::string_view fold_name(Fold fold);

/// Folds the last axes of an expression. Its dtype is float32, or an integer of 32 or 64 bits.
struct Reduction {
  Fold fold = Fold::add;
  Expression input;
  std::size_t kept_axes = 0;
  float epsilon = 0;          ///< added to a variance or a mean square
  bool last_of_ties = false;  ///< the low word of a rank is the position, not its complement

  Shape kept() const;
  DType result_dtype() const;
};

/// Chooses a variant. The epilogue is dense.
void plan_reduce(Planner& planner, const Reduction& reduction, const Epilogue& epilogue);
/// The same within a stage that has begun.
void emit_reduce(Planner& planner, const Reduction& reduction, const Epilogue& epilogue);

/// Shifts and scales each float32 element by what its row folds to.
struct Normalization {
  Fold fold = Fold::softmax;
  Expression input;
  std::vector<bool> folded;  ///< for each axis
  float epsilon = 0;
};

/// The epilogue is dense, and has the input's space. One more binding than theirs may be needed.
void plan_normalize(Planner& planner, const Normalization& problem, const Epilogue& epilogue);

}  // namespace wgops::kernels
