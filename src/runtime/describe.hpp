#pragma once

#include <wgops/model.hpp>

#include <string>

namespace wgops::runtime {

/// What `wgops info --json` prints.
std::string info_json(const ModelInfo& info);

}  // namespace wgops::runtime
