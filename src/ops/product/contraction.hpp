#pragma once

#include "kernels/matmul/product.hpp"
#include "ops/common.hpp"

namespace wgops::ops {

/// A product whose factors are in memory.
class Contraction final : public fusion::Producer {
 public:
  explicit Contraction(kernels::Product of) : product(std::move(of)) {}

  bool takes(const kernels::Planner& planner, const kernels::Epilogue& epilogue) const override;
  std::int64_t run(fusion::Lowering& lowering, const kernels::Epilogue& epilogue) const override;

  const kernels::Product product;
};

/// The value as a product can load it, without a Cast that only widens floats. A constant factor is left out
/// too, and joins `scales`.
Value loadable(const Value& value, Values& scales);

/// (..., M, K) by (..., K, N), whose batches broadcast. Floats give float32, not yet rounded to their dtype.
/// The result is not empty.
Value matrix_product(fusion::Lowering& lowering, const Value& a, const Value& b,
                     kernels::Summing summing = kernels::Summing::real);
/// How to add up so many products of whole numbers from -255 to 255.
inline kernels::Summing whole_summing(std::int64_t depth) {
  return depth <= kernels::kMostExactTerms ? kernels::Summing::exact : kernels::Summing::whole;
}

}  // namespace wgops::ops
