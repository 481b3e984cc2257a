#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace wgops::kernels {

/// A value of a shader key, held as the JSON text that the pipeline cache compares and the template reads.
/// Keys are only ever appended to, so planning builds no tree. Words are our own identifiers, never input.
class Key {
 public:
  using Field = std::pair<std::string_view, Key>;

  Key(bool flag) : text_(flag ? "true" : "false") {}
  template <std::integral T>
  Key(T number) : text_(std::to_string(number)) {}
  Key(std::string_view word) : text_('"' + std::string(word) + '"') {}
  Key(const std::string& word) : Key(std::string_view(word)) {}
  Key(const char* word) : Key(std::string_view(word)) {}

  template <class T>
  Key(const std::vector<T>& items) : text_("[]") {
    for (const T& item : items) append(Key(item).text_);
  }

  static Key object(std::initializer_list<Field> fields) {
    Key key(false);
    key.text_ = "{}";
    key.add(fields);
    return key;
  }

  /// Adds fields to an object.
  void add(std::initializer_list<Field> fields) {
    for (const auto& [name, value] : fields) append(Key(name).text_ + ':' + value.text_);
  }

  const std::string& text() const { return text_; }

 private:
  void append(const std::string& item) {
    if (text_.size() > 2) text_.insert(text_.size() - 1, 1, ',');
    text_.insert(text_.size() - 1, item);
  }

  std::string text_;
};

}  // namespace wgops::kernels
