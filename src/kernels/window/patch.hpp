#pragma once

#include "kernels/matmul/product.hpp"

/// Windows over planar images, from a patch in workgroup memory. The result's axes are in the order of the
/// output's memory, and `a` is the image.
namespace wgops::kernels {

struct PatchFit {
  double coverage;  ///< of the outputs that the workgroups would compute, the share that is there
  bool overlap;     ///< an input lies in several windows
};

/// Empty if the kernel does not apply.
std::optional<PatchFit> patch_fit(const Planner& planner, const Product& product);
bool patches_can_store(const Planner& planner, const Epilogue& epilogue);

/// The operands fit their bindings, and the kernel applies.
void dispatch_patches(Planner& planner, const Product& product, const Epilogue& epilogue);

}  // namespace wgops::kernels
