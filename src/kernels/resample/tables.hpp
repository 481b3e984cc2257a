#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "kernels/dispatch_builder.hpp"
#include "kernels/resample/problem.hpp"

namespace wgops::kernels {

/// What the resampling kernels declare alike: the taps' table, and the axes of resample/axes.wgsl.
class ResampleDeclarations {
 public:
  ResampleDeclarations(DispatchBuilder& builder, const Resampling& problem)
      : builder_(builder), problem_(problem) {}

  /// Declares `p_name_table()`, `p_name_taps()` and the table of an axis, with every output padded to `taps`.
  /// Inputs count from the first that the axis reads.
  Key filter(const std::string& name, const ResampleAxis& axis, std::int64_t taps);
  /// Declares `locate(index)` over `axes`, outermost first. The innermost filter's taps are padded to a
  /// multiple of `tap_multiple`.
  void locator(std::span<const ResampleAxis> axes, std::int64_t first_address, std::int64_t tap_multiple);
  /// Appends quads to the table, and returns the number of the first.
  std::int64_t append(const std::vector<std::uint32_t>& words);
  /// Binds the table and declares the formats and the fused map. `in_runs` is that of its `Chunks`.
  void finish(bool in_runs = true);

 private:
  DispatchBuilder& builder_;
  const Resampling& problem_;
  std::vector<std::uint32_t> table_;
};

/// What the address of every row of the input is a multiple of, where a row is the axes from `first_inner`
/// on.
std::int64_t row_alignment(const Resampling& problem, std::size_t first_inner);

/// Up to this many taps are unrolled and held in registers.
inline constexpr std::int64_t kHeldTaps = 4;

}  // namespace wgops::kernels
