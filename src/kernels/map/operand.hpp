#pragma once

#include <string>

#include "kernels/flat_output.hpp"

namespace wgops::kernels {

/// Finds the cheapest way to read a view's elements for each chunk of `piece`, and declares it. Returns the
/// fields from which map/operand.wgsl makes `name_load(index)`.
Key declare_operand(DispatchBuilder& builder, const std::string& name, const View& view, const Shape& shape,
                    const View& output, const FlatPiece& piece);

}  // namespace wgops::kernels
