#pragma once

#include "cases/case.hpp"

namespace wgops::cases {

/// A fill for an input that not every value suits, such as indices, lengths and scales.
std::optional<Fill> fill_in_range(const Case& test, std::size_t input);

}  // namespace wgops::cases
