#pragma once

#include "handles.hpp"

/// Each gives a request's answer. It reads the request before it first waits.
namespace wgops::web {

Task<std::string> call(Device device, const Json& request);
Task<std::string> prepare(Device device, const Json& request);

Task<std::string> build_model(Device device, const Json& request);
Task<std::string> load_model(Device device, const Json& request);
Task<std::string> load_generator(Device device, const Json& request);
Task<std::string> step_generator(Device device, const Json& request);

}  // namespace wgops::web
