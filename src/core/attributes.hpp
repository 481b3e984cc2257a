#pragma once

#include <wgops/types.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace wgops {

/// The value as JSON would spell it, for messages.
std::string to_string(const Attribute& value);

// Each of these gives nothing for an absent attribute and throws for one of another type.
std::optional<std::int64_t> get_int(const Attributes& attributes, std::string_view name);
std::optional<double> get_float(const Attributes& attributes, std::string_view name);
std::optional<Ints> get_ints(const Attributes& attributes, std::string_view name);
std::optional<Floats> get_floats(const Attributes& attributes, std::string_view name);

/// 0 or 1; absent is false.
bool get_flag(const Attributes& attributes, std::string_view name);
/// The position of the attribute's word among `words`; absent is the first.
std::size_t get_word(const Attributes& attributes, std::string_view name,
                     std::span<const std::string_view> words);

}  // namespace wgops
