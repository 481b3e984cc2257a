#pragma once

#include <cstdint>
#include <vector>

#include "core/resize_spec.hpp"

namespace wgops::reference {

struct Tap {
  std::int64_t index;
  double weight;
};

/// The input elements that make output element `i` along one axis, each once and none with a weight of zero.
/// Nearest has one. A sample outside the crop has none.
std::vector<Tap> resize_taps(const ResizeSpec& spec, const ResizeAxis& axis, std::int64_t i);

}  // namespace wgops::reference
