#pragma once

#include "kernels/matmul/product.hpp"

/// Pools, and convolutions with too few filters in a group for a tile to reuse anything. The result's axes
/// are in the order of the output's memory, and `a` is the image.
namespace wgops::kernels {

/// The outputs that read the same inputs: the filters of a group.
std::int64_t window_fan(const Product& product);
/// Whether an invocation can share its loads among the windows of a few rows.
bool windows_slide(const Product& product);
/// Whether neighbouring outputs read inputs that lie near each other.
bool window_reads_in_order(const Product& product);
bool windows_can_store(const Planner& planner, const Epilogue& epilogue);

/// The operands fit their bindings.
void dispatch_windows(Planner& planner, const Product& product, const Epilogue& epilogue);

}  // namespace wgops::kernels
