#pragma once

#include <functional>
#include <string>

#include "kernels/plan.hpp"

namespace wgops::kernels {

/// As `to_json(plan)`, for a reader that fetches the large parts itself. Each shader is its key, and each
/// constant is the JSON that `refer_to` gives for it.
std::string to_json_by_reference(const Plan& plan,
                                 const std::function<std::string(const HostTensor&)>& refer_to);

}  // namespace wgops::kernels
