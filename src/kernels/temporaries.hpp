#pragma once

#include "kernels/plan.hpp"

namespace wgops::kernels {

/// Renumbers the temporaries so that those whose uses do not overlap are one buffer, and drops the
/// temporaries and constants that no dispatch binds.
void share_temporaries(Plan& plan);

}  // namespace wgops::kernels
