#pragma once

#include "kernels/matmul/product.hpp"

/// Windows over planar images, from a patch in workgroup memory. The result's axes are in the order of the
/// output's memory, and `a` is the image.
namespace wgops::kernels {

/// Of the outputs that its workgroups would compute, the share that is there. 0 if the kernel does not apply.
double patch_coverage(const Planner& planner, const Product& product);
bool patches_can_store(const Epilogue& epilogue);

/// The operands fit their bindings, and the coverage is not 0.
void dispatch_patches(Planner& planner, const Product& product, const Epilogue& epilogue);

}  // namespace wgops::kernels
