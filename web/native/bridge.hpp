#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "core/fail.hpp"
#include "core/graph_json.hpp"

/// The way between JavaScript and a module: a request and its answer are JSON, and bytes go by address.
namespace wgops::web {

/// Each module defines this. The answer, and the bytes that it points to, are read before the next request.
std::string answer(std::string_view method, const Json& request);

/// And this: further members of every reply, a failed one too, each with a comma before it.
std::string side_members();

/// {"address", "size"}, in either direction.
std::string bytes_json(std::span<const std::byte> bytes);
std::span<const std::byte> bytes_of(const Json& place);

std::string spec_json(const TensorSpec& spec);

}  // namespace wgops::web
