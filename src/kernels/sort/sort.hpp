#pragma once

#include "kernels/map/expression.hpp"
#include "kernels/planner.hpp"

namespace wgops::kernels {

/// The positions of each row's least keys, in order. Equal keys keep their order.
struct Sort {
  Expression keys;  ///< int32 or int64
  std::int64_t rows = 0;
  std::int64_t length = 0;
  std::int64_t kept = 0;
};

/// The most bytes that the sorted runs of so many keys take between two passes.
std::int64_t sort_bytes(DType dtype, std::int64_t rows, std::int64_t length);
/// The output is int32 (rows, kept). It and the runs fit a binding.
void plan_sort(Planner& planner, const Sort& sort, const View& output);

}  // namespace wgops::kernels
