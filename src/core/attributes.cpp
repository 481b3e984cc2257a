#include "core/attributes.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"

namespace wgops {
namespace {

const Attribute* find(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? nullptr : &found->second;
}

/// JSON writers spell 2 as 2.0 at times.
bool is_whole(double value) { return std::abs(value) <= 0x1p53 && value == std::floor(value); }

[[noreturn]] void wrong_type(std::string_view name, const Attribute& value, std::string_view expected) {
  fail("{} is {}, but must be {}", name, to_string(value), expected);
}

}  // namespace

std::string to_string(const Attribute& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return fmt::format("{:?}", *text);
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

std::optional<std::int64_t> get_int(const Attributes& attributes, std::string_view name) {
  const Attribute* value = find(attributes, name);
  if (value == nullptr) return {};
  if (const auto* whole = std::get_if<std::int64_t>(value)) return *whole;
  const auto* real = std::get_if<double>(value);
  if (real == nullptr || !is_whole(*real)) wrong_type(name, *value, "an integer");
  return static_cast<std::int64_t>(*real);
}

std::optional<double> get_float(const Attributes& attributes, std::string_view name) {
  const Attribute* value = find(attributes, name);
  if (value == nullptr) return {};
  if (const auto* real = std::get_if<double>(value)) return *real;
  if (const auto* whole = std::get_if<std::int64_t>(value)) return static_cast<double>(*whole);
  wrong_type(name, *value, "a number");
}

std::optional<Ints> get_ints(const Attributes& attributes, std::string_view name) {
  const Attribute* value = find(attributes, name);
  if (value == nullptr) return {};
  if (const auto* ints = std::get_if<Ints>(value)) return *ints;
  const auto* reals = std::get_if<Floats>(value);
  if (reals == nullptr || !std::ranges::all_of(*reals, is_whole))
    wrong_type(name, *value, "a list of integers");
  return Ints(reals->begin(), reals->end());
}

std::optional<Floats> get_floats(const Attributes& attributes, std::string_view name) {
  const Attribute* value = find(attributes, name);
  if (value == nullptr) return {};
  if (const auto* reals = std::get_if<Floats>(value)) return *reals;
  if (const auto* ints = std::get_if<Ints>(value)) return Floats(ints->begin(), ints->end());
  wrong_type(name, *value, "a list of numbers");
}

bool get_flag(const Attributes& attributes, std::string_view name) {
  const std::int64_t value = get_int(attributes, name).value_or(0);
  if (value != 0 && value != 1) wrong_type(name, value, "0 or 1");
  return value == 1;
}

std::size_t get_word(const Attributes& attributes, std::string_view name,
                     std::span<const std::string_view> words) {
  const Attribute* value = find(attributes, name);
  if (value == nullptr) return 0;
  const auto* text = std::get_if<std::string>(value);
  const auto found = text == nullptr ? words.end() : std::ranges::find(words, *text);
  if (found == words.end()) wrong_type(name, *value, fmt::format("one of {}", fmt::join(words, ", ")));
  return found - words.begin();
}

}  // namespace wgops
