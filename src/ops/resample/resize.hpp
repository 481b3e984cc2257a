#pragma once

#include <wgops/plan.hpp>

#include "core/resize_spec.hpp"

namespace wgops::ops {

/// Checks a Resize request and settles its lengths and scales.
ResizeSpec resize_spec(const Request& request);

/// The typed options as attributes.
Attributes resize_attributes(const ResizeOptions& options);

}  // namespace wgops::ops
