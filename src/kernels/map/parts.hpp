#pragma once

#include <span>

#include "kernels/map/expression.hpp"
#include "kernels/planner.hpp"

namespace wgops::kernels {

struct MapPart {
  Expression expression;
  View output;
};

/// How many of the first parts one dispatch can write: they must be aligned, whole and in buffers of their
/// own.
std::size_t joinable_parts(const Planner& planner, std::span<const MapPart> parts);

/// Chooses a variant for parts that are joinable, and writes each to its output, densely.
void plan_parts(Planner& planner, std::span<const MapPart> parts);

}  // namespace wgops::kernels
