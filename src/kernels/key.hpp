#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace wgops::kernels {

/// A value of a shader key, held as the JSON text that the pipeline cache compares and the template reads.
/// Keys are only ever appended to, so planning builds no tree. Words are our own identifiers, never input.
class Key {
 public:
  /// It copies nothing, so it must not outlive the expression that makes it.
  class Field {
   public:
    Field(std::string_view name, const char* word) : Field(name, word, &write_at<char>) {}
    template <class T>
    Field(std::string_view name, const T& value) : Field(name, &value, &write_at<T>) {}

   private:
    friend Key;
    using Writer = void (*)(std::string&, const void*);

    Field(std::string_view name, const void* value, Writer writer)
        : name_(name), value_(value), writer_(writer) {}

    std::string_view name_;
    const void* value_;
    Writer writer_;
  };

  static Key object(std::initializer_list<Field> fields) {
    Key key("{}", 24 * fields.size());
    key.add(fields);
    return key;
  }
  static Key list(std::size_t room = 0) { return {"[]", room}; }

  /// Adds fields to an object.
  void add(std::initializer_list<Field> fields) {
    reopen();
    write_fields(fields);
  }
  /// Adds an object to a list.
  void push(std::initializer_list<Field> fields) {
    reopen();
    text_ += '{';
    write_fields(fields);
    text_ += ']';
  }

  const std::string& text() const { return text_; }

 private:
  Key(std::string_view brackets, std::size_t room) {
    text_.reserve(room);
    text_ = brackets;
  }

  /// Readies a list or an object for more items.
  void reopen() {
    text_.back() = ',';
    if (text_.size() == 2) text_.pop_back();
  }

  void write_fields(std::initializer_list<Field> fields) {
    for (const Field& field : fields) {
      write(text_, field.name_);
      text_ += ':';
      field.writer_(text_, field.value_);
      text_ += ',';
    }
    text_.back() = '}';
  }

  static void write(std::string& text, const Key& key) { text += key.text_; }
  static void write(std::string& text, std::string_view word) {
    text += '"';
    text += word;
    text += '"';
  }
  template <std::integral T>
  static void write(std::string& text, T number) {
    if constexpr (std::same_as<T, bool>) {
      text += number ? "true" : "false";
    } else {
      std::array<char, 24> digits{};
      text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
    }
  }
  template <class T>
  static void write(std::string& text, const std::vector<T>& items) {
    text += '[';
    for (const T& item : items) {
      if (&item != items.data()) text += ',';
      write(text, item);
    }
    text += ']';
  }
  template <class T>
  static void write_at(std::string& text, const void* value) {
    if constexpr (std::same_as<T, char>) {
      write(text, std::string_view(static_cast<const char*>(value)));
    } else {
      write(text, *static_cast<const T*>(value));
    }
  }

  std::string text_;
};

}  // namespace wgops::kernels
