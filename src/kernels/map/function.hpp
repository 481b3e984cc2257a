#pragma once

#include <string>

#include "kernels/dispatch_builder.hpp"
#include "kernels/map/expression.hpp"

namespace wgops::kernels {

/// The runs of neighbouring points at which a kernel evaluates an expression.
struct Chunks {
  std::int64_t lanes = 1;  ///< elements in each: a whole number of words, or one element
  std::int64_t first = 0;  ///< the flat index at which one of them starts
  /// False reads each element alone, and so serves a chunk that starts before the first point.
  bool in_runs = true;
};

/// For `Chunks::first`, where a chunk may start anywhere. Being prime, it is in step with no row.
inline constexpr std::int64_t kAnyStart = 1000003;

/// Declares the leaves' bindings, which they must fit. Returns the fields from which map/function.wgsl makes
/// `name(index)`, the words of the chunk at a flat index. With a `given` leaf it is `name(index, words)`.
Key declare_function(DispatchBuilder& builder, const std::string& name, const Expression& expression,
                     const Chunks& chunks);

}  // namespace wgops::kernels
