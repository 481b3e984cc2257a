#pragma once

#include "kernels/resample/march_layout.hpp"

/// What marching chooses where no tunable says otherwise, fitted to an H100's times.
namespace wgops::kernels {

/// How to write rows that do not start or end on a word.
RowStore ragged_store(const Planner& planner, const MarchLayout& march, const Resampling& problem);
/// An invocation's bytes of a row.
std::int64_t default_bytes(const MarchLayout& march, const Resampling& problem, RowStore if_ragged);
/// A strip's rows.
std::int64_t default_strip(const MarchLayout& march, const Resampling& problem);

}  // namespace wgops::kernels
