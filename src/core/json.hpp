#pragma once

#include <wgops/types.hpp>

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace wgops {

inline constexpr std::size_t kMaxJsonDepth = 64;

/// A value in a JSON document, with its path. Accessors throw errors that name the field and the value.
/// It also confines the JSON library, which is slow to compile, to one file.
class Json {
 public:
  /// Refuses nesting past `kMaxJsonDepth`, and a key that is repeated.
  static Json parse(std::string_view text);

  /// The same value, with paths that start from it.
  Json as_root() const { return {value_, ""}; }

  bool is_object() const;
  bool is_array() const;
  bool is_string() const;

  /// A member of an object. `null` counts as absent.
  std::optional<Json> find(std::string_view key) const;
  Json at(std::string_view key) const;
  /// Sorted, and without those whose value is `null`.
  std::vector<std::string> keys() const;

  /// Of an array.
  std::size_t size() const;
  Json item(std::size_t index) const;

  std::string string() const;
  /// `true`, `false`, 1 or 0.
  bool flag() const;
  /// A number, or a string that holds one, "NaN" and "Infinity" included.
  double number() const;
  /// A whole number, or a string of decimal digits; from -2^63 to 2^64 - 1.
  __int128 whole() const;
  std::int64_t integer() const;
  Ints integers() const;
  Attribute attribute(std::size_t longest_list = 1024) const;

  /// The value's text, cut short if it is long.
  std::string excerpt() const;
  const std::string& path() const { return path_; }
  /// Throws "PATH is VALUE, but must be WHAT".
  [[noreturn]] void must_be(std::string_view what) const;

 private:
  Json(std::shared_ptr<const nlohmann::json> value, std::string path)
      : value_(std::move(value)), path_(std::move(path)) {}

  std::shared_ptr<const nlohmann::json> value_;  ///< keeps the whole document alive
  std::string path_;
};

/// `text` as a JSON string.
std::string json_string(std::string_view text);

/// A JSON array of `to_json` of each item.
template <class Items, class ToJson>
std::string json_list(const Items& items, ToJson to_json) {
  std::string list;
  for (const auto& item : items) list += (list.empty() ? "" : ",") + to_json(item);
  return '[' + list + ']';
}

/// A JSON object of a map's keys and `to_json` of each value.
template <class Map, class ToJson>
std::string json_object(const Map& map, ToJson to_json) {
  std::string members;
  for (const auto& [key, value] : map)
    members += (members.empty() ? "" : ",") + json_string(key) + ':' + to_json(value);
  return '{' + members + '}';
}

}  // namespace wgops
