#pragma once

#include "kernels/epilogue/epilogue.hpp"
#include "kernels/quantized/matrix.hpp"

namespace wgops::kernels {

/// Rows of floats times a quantized matrix, as float32. Every operand, and the result, fits a binding.
struct QuantizedProduct {
  struct RmsNorm {
    Expression scaled;  ///< a map that only scales the normalised input, which is its `given` leaf
    float epsilon = 0;
  };

  QuantizedMatrix matrix;
  std::int64_t rows = 0;
  bool may_halve = false;  ///< short runs of terms may be summed in float16
  /// Where the rows are `streamed` it is float32, and else one dense load of any float.
  Expression input;
  std::optional<RmsNorm> norm = {};  ///< only where they are streamed

  std::int64_t bindings(const Planner& planner) const;
};

/// Whether so many rows go to the kernel that streams the matrix, not to a tiled one.
bool are_streamed(const Planner& planner, std::int64_t rows);

bool quantized_takes(const Planner& planner, const QuantizedProduct& product, Epilogue epilogue);
void plan_quantized(Planner& planner, const QuantizedProduct& product, const Epilogue& epilogue);

}  // namespace wgops::kernels
