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
  Key(std::string_view word) : text_(word.size() + 2, '"') { word.copy(&text_[1], word.size()); }
  Key(const std::string& word) : Key(std::string_view(word)) {}
  Key(const char* word) : Key(std::string_view(word)) {}

  template <class T>
  Key(const std::vector<T>& items) : text_("[]") {
    for (const T& item : items) {
      const char end = reopen();
      if constexpr (std::same_as<T, Key>) {
        text_.append(item.text_).push_back(end);
      } else {
        text_.append(Key(item).text_).push_back(end);
      }
    }
  }

  static Key object(std::initializer_list<Field> fields) {
    Key key(false);
    std::size_t size = 2;
    for (const auto& [name, value] : fields) size += name.size() + value.text_.size() + 4;
    key.text_.reserve(size);
    key.text_ = "{}";
    key.add(fields);
    return key;
  }

  /// Adds fields to an object.
  void add(std::initializer_list<Field> fields) {
    for (const auto& [name, value] : fields) {
      const char end = reopen();
      text_.append(1, '"').append(name).append("\":").append(value.text_).push_back(end);
    }
  }

  const std::string& text() const { return text_; }

 private:
  /// Readies a list or an object for one more item. Returns the bracket that closes it again.
  char reopen() {
    const char end = text_.back();
    text_.back() = ',';
    if (text_.size() == 2) text_.pop_back();
    return end;
  }

  std::string text_;
};

}  // namespace wgops::kernels
