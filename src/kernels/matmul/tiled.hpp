#pragma once

#include "kernels/matmul/product.hpp"
#include "kernels/matmul/tiling.hpp"

/// The tiled kernel. The result's axes are in the order of the output's memory.
namespace wgops::kernels {

ProductSizes sizes_of(const Product& product);

/// False for elements that a shader cannot store singly, in rows that do not hold whole chunks of four.
bool tiles_can_store(const Planner& planner, const Product& product, const Epilogue& epilogue);

/// The operands fit their bindings. With `split`, a second dispatch adds up the parts of each sum.
void dispatch_tiles(Planner& planner, const Product& product, const Epilogue& epilogue, bool split);

}  // namespace wgops::kernels
