#pragma once

#include "kernels/reduce/reduce.hpp"

/// Single dispatches of reduce/rows.wgsl and reduce/columns.wgsl. Their operands fit their bindings.
namespace wgops::kernels {

/// A reduction that may be one of several which make up a longer one.
struct ReducePass : Reduction {
  bool partial = false;             ///< its results will be merged
  std::int64_t first_position = 0;  ///< of its elements, for a rank
  /// If not 0, its elements are partial results, each of so many elements but the last.
  std::int64_t merged = 0;
  std::int64_t merged_last = 0;
  bool wide = false;  ///< each row has a workgroup of the largest size

  std::int64_t rows() const { return volume(kept()); }
  std::int64_t length() const { return volume(input.space) / rows(); }
};

/// The elements that an invocation reads at once.
std::int64_t reduce_lanes(const Expression& input);
/// Whether the input's memory runs along the folded axes for long enough that a team should share a row.
bool runs_along_rows(const Reduction& reduction);

/// Whether the largest workgroups, one to a row, are done sooner than split rows and a second dispatch.
bool wide_rows_pay(const Planner& planner, const ReducePass& pass, const Epilogue& epilogue);
/// The elements of a row that one team folds: fewer than all if the rows are too few to fill the GPU.
std::int64_t segment_length(const Planner& planner, const ReducePass& pass, bool by_rows);

/// With several segments, the results are (rows, segments) by rows and (segments, rows) by columns.
void dispatch_rows(Planner& planner, const ReducePass& pass, std::int64_t segment, const Epilogue& epilogue);
void dispatch_columns(Planner& planner, const ReducePass& pass, std::int64_t segment,
                      const Epilogue& epilogue);
/// Folds whole rows, and then writes each of their elements normalised.
void dispatch_normalize(Planner& planner, const ReducePass& pass, const Epilogue& epilogue);

}  // namespace wgops::kernels
