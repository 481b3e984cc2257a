#include "core/json.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include "core/fail.hpp"

namespace wgops {
namespace {

using nlohmann::json;

/// A first pass that builds nothing, so that a bad document is refused before it takes any memory.
class Checker final : public json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(std::size_t size) override { return start_object(size); }
  bool end_array() override { return end_object(); }

  bool start_object(std::size_t /*size*/) override {
    if (keys_.size() == kMaxJsonDepth)
      fail<Unsupported>("JSON is nested deeper than the limit of {}", kMaxJsonDepth);
    keys_.emplace_back();
    return true;
  }

  bool end_object() override {
    keys_.pop_back();
    return true;
  }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) fail("the key {:?} appears twice in one object", name);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const json::exception& error) override {
    const std::string_view message = error.what();
    fail("not valid JSON: {}", message.substr(message.find(' ') + 1, 300));
  }

 private:
  std::vector<std::set<std::string>> keys_;
};

template <class T>
std::optional<T> from_text(const json& value) {
  if (!value.is_string()) return {};
  const auto& text = value.get_ref<const std::string&>();
  T number{};
  const char* last = text.data() + text.size();
  if constexpr (std::is_floating_point_v<T>) {  // Emscripten has no from_chars for these
    char* end = nullptr;
    number = std::strtod(text.c_str(), &end);
    if (text.empty() || end != last) return {};
  } else {
    const auto [end, error] = std::from_chars(text.data(), last, number);
    if (error != std::errc{} || end != last) return {};
  }
  return number;
}

bool is_int64(const json& value) {
  return value.is_number_integer() &&
         (!value.is_number_unsigned() ||
          value.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max());
}

std::string dump(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

}  // namespace

Json Json::parse(std::string_view text) {
  Checker checker;
  json::sax_parse(text, &checker);
  return {std::make_shared<const json>(json::parse(text)), ""};
}

bool Json::is_object() const { return value_->is_object(); }
bool Json::is_array() const { return value_->is_array(); }
bool Json::is_string() const { return value_->is_string(); }

std::optional<Json> Json::find(std::string_view key) const {
  if (!is_object()) must_be("an object");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return {};
  return Json({value_, &*found}, path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key));
}

Json Json::at(std::string_view key) const {
  std::optional<Json> found = find(key);
  if (!found) fail("{}{}{} is missing", path_, path_.empty() ? "" : ".", key);
  return std::move(*found);
}

std::vector<std::string> Json::keys() const {
  if (!is_object()) must_be("an object");
  std::vector<std::string> names;
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    if (!member->is_null()) names.push_back(member.key());
  }
  return names;
}

std::size_t Json::size() const {
  if (!is_array()) must_be("an array");
  return value_->size();
}

Json Json::item(std::size_t index) const {
  return {{value_, &value_->at(index)}, fmt::format("{}[{}]", path_, index)};
}

std::string Json::string() const {
  if (!is_string()) must_be("a string");
  return value_->get<std::string>();
}

bool Json::flag() const {
  if (value_->is_boolean()) return value_->get<bool>();
  if (*value_ != 0 && *value_ != 1) must_be("true or false");
  return *value_ == 1;
}

double Json::number() const {
  // The library keeps only negative integers as signed, so a signed zero was spelt -0.
  if (value_->type() == json::value_t::number_integer && *value_ == 0) return -0.0;
  if (value_->is_number()) return value_->get<double>();
  if (const auto spelt = from_text<double>(*value_)) return *spelt;
  must_be("a number");
}

__int128 Json::whole() const {
  if (value_->is_number_unsigned()) return value_->get<std::uint64_t>();
  if (value_->is_number_integer()) return value_->get<std::int64_t>();
  if (value_->is_boolean()) return value_->get<bool>() ? 1 : 0;
  if (const auto spelt = from_text<std::int64_t>(*value_)) return *spelt;
  if (const auto spelt = from_text<std::uint64_t>(*value_)) return *spelt;
  if (value_->is_number_float()) {
    const auto real = value_->get<double>();
    if (real == std::floor(real) && real > -0x1p63 && real < 0x1p64) return static_cast<__int128>(real);
  }
  must_be("an integer of at most 64 bits");
}

std::int64_t Json::integer() const {
  const __int128 value = whole();
  if (value_->is_boolean() || value > std::numeric_limits<std::int64_t>::max())
    must_be("an integer below 2^63");
  return static_cast<std::int64_t>(value);
}

Ints Json::integers() const {
  Ints values(size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = item(i).integer();
  return values;
}

Attribute Json::attribute(std::size_t longest_list) const {
  if (value_->is_boolean()) return std::int64_t{flag()};
  if (is_int64(*value_)) return integer();
  if (value_->is_number() || *value_ == "NaN" || *value_ == "Infinity" || *value_ == "-Infinity")
    return number();
  if (is_string()) return string();
  if (!is_array()) must_be("a number, a string or a list of numbers");
  if (size() > longest_list) must_be(fmt::format("a list of at most {} numbers", longest_list));
  const auto is_integer = [](const json& value) { return is_int64(value) || from_text<std::int64_t>(value); };
  if (std::all_of(value_->begin(), value_->end(), is_integer)) return integers();
  Floats values(size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = item(i).number();
  return values;
}

std::string Json::excerpt() const {
  constexpr std::size_t kLongest = 80;
  const std::string text = value_->dump(-1, ' ', true);
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

void Json::must_be(std::string_view what) const {
  fail("{} is {}, but must be {}", path_.empty() ? "the value" : path_, excerpt(), what);
}

std::string json_string(std::string_view text) { return dump(text); }

}  // namespace wgops
