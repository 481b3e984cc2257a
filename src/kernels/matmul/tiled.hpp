#pragma once

#include "kernels/matmul/product.hpp"
#include "kernels/matmul/tiling.hpp"
#include "kernels/matmul/winograd.hpp"

/// The tiled kernel. The result's axes are in the order of the output's memory.
namespace wgops::kernels {

ProductSizes sizes_of(const Product& product, const std::optional<Winograd>& winograd);

/// False for elements that a shader cannot store singly, in rows that do not hold whole chunks of four.
bool tiles_can_store(const Planner& planner, const Product& product, const Epilogue& epilogue,
                     const std::optional<Winograd>& winograd);

/// The operands fit their bindings. With `split`, a second dispatch adds up the parts of each sum. Without a
/// value, it does where that is faster.
void dispatch_tiles(Planner& planner, const Product& product, const Epilogue& epilogue,
                    const std::optional<Winograd>& winograd, std::optional<bool> split);

}  // namespace wgops::kernels
