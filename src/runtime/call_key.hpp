#pragma once

#include <wgops/plan.hpp>

#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace wgops::runtime {

/// Writes values into a cache key. Every sequence carries its length, so different values never collide.
class KeyWriter {
 public:
  explicit KeyWriter(std::string& key) : key_(key) { key_.clear(); }

  template <class... Values>
  void add(const Values&... values) {
    (write(values), ...);
  }

 private:
  template <class T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void write(T value) {
    key_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void write(std::string_view text) {
    write(text.size());
    key_.append(text);
  }

  void write(const std::string& text) { write(std::string_view(text)); }

  template <class T>
  void write(const std::vector<T>& values) {
    write(values.size());
    for (const T& value : values) write(value);
  }

  template <class T>
  void write(const std::map<std::string, T, std::less<>>& entries) {
    write(entries.size());
    for (const auto& [name, value] : entries) add(name, value);
  }

  void write(const Attribute& value) {
    write(value.index());
    std::visit([this](const auto& held) { this->write(held); }, value);
  }

  std::string& key_;
};

}  // namespace wgops::runtime
