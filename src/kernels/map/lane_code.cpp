#include "kernels/map/lane_code.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/dtype.hpp"
#include "core/fail.hpp"

namespace wgops::kernels {
namespace {

enum class Form {
  bits,
  number,
  stored,   ///< a number that is about to be packed, which rounds it
  rounded,  ///< a number that was rounded to its dtype at every step, as it would be in memory
};

constexpr std::array<std::string_view, 9> kTrigonometry{"tan",  "asin",  "acos",  "atan", "sinh",
                                                        "cosh", "asinh", "acosh", "atanh"};

/// The suffix of the functions that work on a dtype.
std::string class_of(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  std::string kind = is_signed_integer(dtype) ? "i" : "u";
  if (is_float(dtype)) kind = "f";
  return kind + (dtype_size(dtype) == 8 ? "64" : "32");
}

bool is_half(DType dtype) { return is_float(dtype) && dtype_size(dtype) == 2; }
bool is_narrow_integer(DType dtype) { return is_integer(dtype) && dtype_size(dtype) < 4; }

/// Whether the last place of an argument can change the result by more than that.
bool jumps(const Step& step) {
  constexpr std::array<std::string_view, 6> kStaircases{"floor", "ceil", "round", "sign", "fmod", "mod"};
  return !is_float(step.dtype) || std::ranges::count(kStaircases, step.function) > 0;
}

/// Whether a step's function has a loop. Drivers take minutes over a shader with one for each of many lanes.
bool loops(const Step& step) {
  if (is_float(step.dtype)) return step.function.ends_with("mod");
  return step.function.ends_with("pow") ||
         (dtype_size(step.dtype) == 8 && (step.function == "div" || step.function.ends_with("mod")));
}

class LaneCode {
 public:
  LaneCode(DispatchBuilder& builder, const Expression& expression)
      : builder_(builder), expression_(expression) {}

  /// Returns the number of the line that holds the step's value.
  std::size_t emit(std::size_t number, Form form) {
    const Step& step = expression_.steps[number];
    if (form != Form::bits && (step.function.empty() || !is_float(step.dtype))) form = Form::number;
    const auto known = emitted_.find({number, form});
    if (known != emitted_.end()) return known->second;
    const std::size_t line = emit_anew(number, form);
    return emitted_[{number, form}] = line;
  }

  const std::vector<Key>& lines() const { return lines_; }

 private:
  std::size_t emit_anew(std::size_t number, Form form) {
    const Step& step = expression_.steps[number];
    if (step.function.empty()) return read(step, form);
    if (step.function == "select") {
      const DType held =
          form == Form::bits ? bits_dtype(static_cast<std::int64_t>(dtype_size(step.dtype))) : step.dtype;
      builder_.library("integers");
      return call("select_" + class_of(held), {emit(step.arguments[0], Form::number),
                                               emit(step.arguments[1], form), emit(step.arguments[2], form)});
    }
    if (form == Form::bits) return convert("bits_of", step.dtype, emit(number, Form::stored));
    if (step.function == "cast") return cast(step, form);

    std::vector<std::size_t> values;
    values.reserve(step.arguments.size());
    for (const std::size_t argument : step.arguments) {
      std::size_t value =
          operand(argument, form == Form::rounded || jumps(step) ? Form::rounded : Form::number);
      // x - x and x / x are NaN for some x.
      if (is_float32(argument) && step.function != "mul" && std::ranges::count(values, value) > 0)
        value = opaque(value);
      values.push_back(value);
    }
    const DType taken = expression_.steps[step.arguments[0]].dtype;
    builder_.library(is_float(taken) ? "floats" : "integers");
    if (std::ranges::count(kTrigonometry, step.function) > 0) builder_.library("trigonometry");
    if (step.function == "fractional_pow") {
      builder_.library("casts");
      builder_.library("fractional_pow");
    }
    const std::size_t result = call(fmt::format("{}_{}", step.function, class_of(taken)), values);
    if (is_narrow_integer(step.dtype)) return convert("wrap", step.dtype, result);
    return form == Form::rounded && is_half(step.dtype) ? convert("round_to", step.dtype, result) : result;
  }

  bool is_float32(std::size_t number) const { return class_of(expression_.steps[number].dtype) == "f32"; }

  /// A step's value for another step to compute on. WGSL would let a compiler rearrange the two.
  std::size_t operand(std::size_t number, Form form) {
    const std::size_t value = emit(number, form);
    if (!is_float32(number) || reads_.contains(value)) return value;
    if (!opaque_.contains(value)) opaque_[value] = opaque(value);
    return opaque_[value];
  }

  std::size_t opaque(std::size_t value) {
    return add(Key::object({{"opaque", true}, {"values", std::vector{value}}}));
  }

  std::size_t cast(const Step& step, Form form) {
    const DType to = step.dtype;
    const Step& source = expression_.steps[step.arguments[0]];
    DType from = source.dtype;
    builder_.library("casts");
    std::size_t value = 0;
    if (source.function.empty() && is_narrow_integer(from) && is_float(to)) {
      value = read_as(dtype_name(from), source);
    } else {
      value =
          operand(step.arguments[0], form == Form::rounded || !is_float(to) ? Form::rounded : Form::number);
      if (to == DType::boolean) return call("nonzero_" + class_of(from), {value});
      if (from == DType::boolean) {
        value = call("u32_of_bool", {value});
        from = DType::uint8;
      }
      if (is_integer(to)) return to_integer(value, from, to);
      value = to_float32(value, from, to);
    }
    if (to == DType::float64) return call("f64_of_f32", {value});
    const bool exact = !is_half(to) || dtype_size(from) == 1;
    return exact || form == Form::stored ? value : convert("round_to", to, value);
  }

  std::size_t to_integer(std::size_t value, DType from, DType to) {
    if (is_float(from)) return call(fmt::format("{}_of_f32", dtype_name(to)), {value});
    if (dtype_size(from) < 8 && dtype_size(to) == 8) return call("widen_" + class_of(from), {value});
    if (dtype_size(from) == 8 && dtype_size(to) < 8) value = call("low_word", {value});
    return is_narrow_integer(to) ? convert("wrap", to, value) : value;
  }

  /// On the way to a 16-bit float it rounds to odd, which keeps the second rounding right.
  std::size_t to_float32(std::size_t value, DType from, DType to) {
    if (class_of(from) == "f32") return value;
    if (to == DType::bfloat16 && dtype_size(from) == 4) {
      value = call("widen_" + class_of(from), {value});
      from = DType::int64;
    }
    return call(
        fmt::format("{}f32_of_{}", is_half(to) && dtype_size(from) == 8 ? "odd_" : "", class_of(from)),
        {value});
  }

  std::size_t read(const Step& leaf, Form form) {
    if (form == Form::bits || dtype_size(leaf.dtype) == 8)
      return read_as(bits_format(static_cast<std::int64_t>(dtype_size(leaf.dtype))), leaf);
    if (is_float(leaf.dtype)) return read_as(dtype_name(leaf.dtype), leaf);
    builder_.library("integers");
    return add(
        Key::object({{"call", fmt::format("exact_{}", dtype_name(leaf.dtype))}, {"operand", leaf.leaf}}));
  }

  std::size_t read_as(std::string_view format, const Step& leaf) {
    builder_.formats({format});
    Key line = Key::object({{"call", fmt::format("lane_{}", format)}, {"operand", leaf.leaf}});
    // A compiler sees how a constant or a given float came about.
    if (class_of(leaf.dtype) == "f32" && format == dtype_name(leaf.dtype) &&
        expression_.leaves[leaf.leaf].kind != Leaf::Kind::load) {
      line.add({{"opaque", true}});
    }
    return *reads_.insert(add(std::move(line))).first;
  }

  /// Calls a function of map/casts.wgsl that is named after a dtype.
  std::size_t convert(std::string_view verb, DType dtype, std::size_t value) {
    builder_.library("casts");
    if (is_half(dtype)) builder_.formats({dtype_name(dtype)});
    return call(fmt::format("{}_{}", verb, dtype_name(dtype)), {value});
  }

  std::size_t call(const std::string& function, const std::vector<std::size_t>& values) {
    return add(Key::object({{"call", function}, {"values", values}}));
  }

  std::size_t add(Key line) {
    lines_.push_back(std::move(line));
    return lines_.size() - 1;
  }

  DispatchBuilder& builder_;
  const Expression& expression_;
  std::vector<Key> lines_;
  std::map<std::pair<std::size_t, Form>, std::size_t> emitted_;
  std::set<std::size_t> reads_;                ///< lines that are opaque as they are
  std::map<std::size_t, std::size_t> opaque_;  ///< of other lines
};

}  // namespace

Key declare_lane_code(DispatchBuilder& builder, const Expression& expression) {
  const Step& last = expression.steps.back();
  const bool packs_floats =
      class_of(last.dtype) == "f32" && !last.function.empty() && last.function != "select";
  LaneCode code(builder, expression);
  const std::size_t result = code.emit(expression.steps.size() - 1, packs_floats ? Form::stored : Form::bits);
  const std::string_view format =
      packs_floats ? dtype_name(last.dtype) : bits_format(expression.element_bytes());
  builder.formats({format});
  return Key::object(
      {{"by_words", false},
       {"in_turn", expression.element_bytes() < 4 && std::ranges::any_of(expression.steps, loops)},
       {"lines", code.lines()},
       {"result", result},
       {"type", packs_floats ? "f32" : vector_type(expression.element_bytes())},
       {"format", format}});
}

}  // namespace wgops::kernels
