#pragma once

#include "kernels/epilogue/epilogue.hpp"

namespace wgops::kernels {

/// Running sums along the middle axis of (outer, length, inner), of float32 or integers of 32 or 64 bits. An
/// invocation walks a whole length, so a long one is first cut into pieces.
struct Scan {
  Expression input;  ///< in any space of that volume
  Shape shape;
  bool exclusive = false;
  bool multiplies = false;  ///< they are running products
};

/// The epilogue is dense, and its elements are whole words. If it or the input is past a binding, `inner` is
/// 1, the input is a dense load, the epilogue only stores, and no length lies across a seam.
void plan_scan(Planner& planner, const Scan& scan, const Epilogue& epilogue);

}  // namespace wgops::kernels
