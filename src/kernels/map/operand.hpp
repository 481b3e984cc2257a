#pragma once

#include <string>

#include "kernels/map/function.hpp"
#include "kernels/map/sources.hpp"

namespace wgops::kernels {

/// Finds the cheapest way to get a leaf's elements for each chunk, and declares it. Returns the fields from
/// which map/operand.wgsl makes `name_load(index)`.
Key declare_operand(DispatchBuilder& builder, Sources& sources, const std::string& name, const Leaf& leaf,
                    const Shape& space, const Chunks& chunks);

}  // namespace wgops::kernels
