#include "io/npy_header.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "core/dtype.hpp"
#include "core/fail.hpp"

namespace wgops::io {
namespace {

/// NumPy's kind and size: "f4".
std::string type_code(DType dtype) {
  char kind = is_float(dtype) ? 'f' : is_signed_integer(dtype) ? 'i' : 'u';
  if (dtype == DType::bfloat16) kind = 'V';
  if (dtype == DType::boolean) kind = 'b';
  return fmt::format("{}{}", kind, dtype_size(dtype));
}

void read_descr(std::string_view descr, NpyHeader& header) {
  std::string_view code = descr;
  header.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (const DType dtype : all_dtypes()) {
    header.spec.dtype = dtype;
    if (code == type_code(dtype)) return;
  }
  const std::string_view kind = code.starts_with('O')           ? "an object"
                                : code.starts_with('c')         ? "a complex"
                                : code.find_first_of("SU") == 0 ? "a string"
                                : code.find_first_of("Mm") == 0 ? "a date or time"
                                                                : "such an";
  fail<Unsupported>("descr is {:?}: {} array has no dtype in wgops", descr.substr(0, 40), kind);
}

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void require(std::string_view token) {
    if (!accept(token)) expected(token);
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) expected("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) expected("True or False");
    return false;
  }

  std::int64_t integer() {
    skip_spaces();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{}) expected("an extent below 2^63");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long
    return value;
  }

  /// Calls `item` for each of a list that ends with `close`. A comma may follow the last.
  template <class Item>
  void items(std::string_view close, Item item) {
    while (!accept(close)) {
      item();
      if (!accept(",")) return require(close);
    }
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  [[noreturn]] void expected(std::string_view what) const {
    fail("bad header: expected {} at {:?}", what, rest_.substr(0, 30));
  }

  std::string_view rest_;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view text) {
  NpyHeader header;
  Scanner scanner(text);
  std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
  scanner.require("{");
  scanner.items("}", [&] {
    const std::string_view key = scanner.string();
    if (missing.erase(key) == 0) fail("bad header: the key {:?} is unknown or repeated", key.substr(0, 40));
    scanner.require(":");
    if (key == "descr") {
      if (scanner.accept("["))
        fail<Unsupported>("descr is a list of fields: a structured array has no dtype in wgops");
      read_descr(scanner.string(), header);
    } else if (key == "fortran_order") {
      header.fortran_order = scanner.boolean();
    } else {
      scanner.require("(");
      scanner.items(")", [&] { header.spec.shape.push_back(scanner.integer()); });
    }
  });
  if (!missing.empty()) fail("bad header: {} is missing", *missing.begin());
  header.spec.bytes();
  return header;
}

std::string npy_header_text(const TensorSpec& spec) {
  return fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                     dtype_size(spec.dtype) == 1 ? '|' : '<', type_code(spec.dtype),
                     fmt::join(spec.shape, ", "), spec.shape.size() == 1 ? "," : "");
}

}  // namespace wgops::io
