#pragma once

#include <optional>

#include "kernels/reduce/reduce.hpp"

namespace wgops::kernels {

/// How reduce/held.wgsl shares out a normalization whose input is (outer, length, pitch).
struct Holding {
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t pitch = 1;
  std::int64_t lanes = 1;   ///< elements in a chunk
  std::int64_t held = 1;    ///< chunks of an invocation
  std::int64_t team = 1;    ///< invocations of a row
  std::int64_t across = 1;  ///< neighbouring invocations that take neighbouring rows
  std::int64_t threads = 1;
};

/// Nothing if the folded axes are not one run, or a workgroup's registers cannot hold whole rows.
std::optional<Holding> find_holding(const Planner& planner, const Normalization& problem,
                                    const Epilogue& epilogue);
void dispatch_held(Planner& planner, const Normalization& problem, const Holding& holding, Epilogue epilogue);

}  // namespace wgops::kernels
