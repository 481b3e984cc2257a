#pragma once

#include "bridge.hpp"

namespace wgops::web {

std::string answer_on_operators(std::string_view method, const Json& request);

}  // namespace wgops::web
