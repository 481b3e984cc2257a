#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "cases/json.hpp"
#include "core/fail.hpp"

/// The way between JavaScript and a module: a request and its answer are JSON, and bytes go by address.
namespace wgops::web {

/// Each module defines this. The answer, and the bytes that it points to, are read before the next request.
std::string answer(std::string_view method, const cases::Json& request);

/// {"address", "size"}, in either direction.
std::string bytes_json(std::span<const std::byte> bytes);
std::span<const std::byte> bytes_of(const cases::Json& place);

std::string spec_json(const TensorSpec& spec);
TensorSpec spec_of(const cases::Json& tensor);

template <class Items, class ToJson>
std::string list_json(const Items& items, ToJson to_json) {
  std::string list;
  for (const auto& item : items) list += (list.empty() ? "" : ",") + to_json(item);
  return '[' + list + ']';
}

}  // namespace wgops::web
