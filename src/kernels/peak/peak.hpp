#pragma once

#include <cstdint>

#include "kernels/plan.hpp"

/// The yardsticks of a benchmark that arithmetic bounds. Each plan has no input, and one output of 16 bytes.
namespace wgops::kernels {

/// Nothing but float32 multiply-adds. `Stage::flops` has their count.
Plan plan_multiply_adds(std::int64_t workgroups, const Target& target);
/// One workgroup that does nothing.
Plan plan_empty_dispatch(const Target& target);

}  // namespace wgops::kernels
