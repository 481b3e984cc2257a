#include "cases/metric.hpp"

#include <cctype>
#include <cmath>
#include <cstdlib>

#include "core/attributes.hpp"
#include "core/fail.hpp"

namespace wgops::cases {
namespace {

/// Recursive descent, evaluating as it goes.
class Parser {
 public:
  Parser(std::string_view text, const MetricScope& scope) : text_(text), rest_(text_), scope_(scope) {}

  double whole() {
    const double value = sum(0);
    skip_spaces();
    if (!rest_.empty()) expected("an operator");
    return value;
  }

 private:
  double sum(int depth) {
    double value = product(depth);
    while (true) {
      if (accept("+")) {
        value += product(depth);
      } else if (accept("-")) {
        value -= product(depth);
      } else {
        return value;
      }
    }
  }

  double product(int depth) {
    double value = factor(depth);
    while (true) {
      if (accept("*")) {
        value *= factor(depth);
      } else if (accept("/")) {
        const double divisor = factor(depth);
        if (divisor == 0) fail("division by zero");
        value /= divisor;
      } else {
        return value;
      }
    }
  }

  double factor(int depth) {
    if (depth > kMaxExpressionDepth)
      fail<Unsupported>("nested deeper than the limit of {}", kMaxExpressionDepth);
    if (accept("-")) return -factor(depth + 1);
    if (accept("+")) return factor(depth + 1);
    if (accept("(")) return closed(sum(depth + 1));
    if (accept("args.")) return *get_float(scope_.args, argument());
    if (accept("numel")) {
      require("(");
      require("shapes.");
      const std::string_view name = word();
      const auto found = scope_.shapes.find(name);
      if (found == scope_.shapes.end()) fail("shapes.{} names no input or output", name);
      return closed(static_cast<double>(found->second.elements()));
    }
    if (accept("dtypeBytes")) {
      require("(");
      return closed(static_cast<double>(dtype_size(dtype())));
    }
    char* end = nullptr;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it ends where `text_` does
    const double value = std::strtod(rest_.data(), &end);
    if (end == rest_.data()) expected("a number, args.NAME, numel(shapes.NAME) or dtypeBytes(...)");
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  /// `args.NAME`, or a dtype's name with or without quotes.
  DType dtype() {
    if (accept("args.")) {
      const std::string_view name = argument();
      const Attribute& value = scope_.args.find(name)->second;
      const auto* text = std::get_if<std::string>(&value);
      if (text == nullptr) fail("args.{} is {}, but must be a dtype", name, wgops::to_string(value));
      return parse_dtype(*text);
    }
    const std::string_view quote = accept("\"") ? "\"" : accept("'") ? "'" : "";
    const DType named = parse_dtype(word());
    require(quote);
    return named;
  }

  std::string_view argument() {
    const std::string_view name = word();
    if (!scope_.args.contains(name)) fail("args.{} is not in vars", name);
    return name;
  }

  std::string_view word() {
    std::size_t length = 0;
    while (length < rest_.size() &&
           (std::isalnum(static_cast<unsigned char>(rest_[length])) || rest_[length] == '_')) {
      ++length;
    }
    if (length == 0) expected("a name");
    const std::string_view name = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return name;
  }

  double closed(double value) {
    require(")");
    return value;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void require(std::string_view token) {
    if (!accept(token)) expected(fmt::format("'{}'", token));
  }

  [[noreturn]] void expected(std::string_view what) const {
    if (rest_.empty()) fail("expected {} at the end", what);
    fail("expected {} at {:?}", what, rest_.substr(0, 20));
  }

  std::string text_;  ///< for its final zero, which strtod needs
  std::string_view rest_;
  const MetricScope& scope_;
};

}  // namespace

double evaluate_metric(std::string_view expression, const MetricScope& scope) {
  const double value = Parser(expression, scope).whole();
  if (!std::isfinite(value)) fail("the value is {}, but must be finite", value);
  return value;
}

}  // namespace wgops::cases
