#include "kernels/map/lane_code.hpp"

#include <algorithm>
#include <array>
#include <map>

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
  constexpr std::array<std::string_view, 5> kStaircases{"floor", "ceil", "round", "sign", "fmod"};
  return !is_float(step.dtype) || std::ranges::count(kStaircases, step.function) > 0;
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
    for (const std::size_t argument : step.arguments)
      values.push_back(emit(argument, form == Form::rounded || jumps(step) ? Form::rounded : Form::number));
    const DType taken = expression_.steps[step.arguments[0]].dtype;
    builder_.library(is_float(taken) ? "floats" : "integers");
    const std::size_t result = call(fmt::format("{}_{}", step.function, class_of(taken)), values);
    if (is_narrow_integer(step.dtype)) return convert("wrap", step.dtype, result);
    return form == Form::rounded && is_half(step.dtype) ? convert("round_to", step.dtype, result) : result;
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
      value = emit(step.arguments[0], form == Form::rounded || !is_float(to) ? Form::rounded : Form::number);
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
    return add(Key::object({{"call", fmt::format("lane_{}", format)}, {"operand", leaf.leaf}}));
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
  return Key::object({{"by_words", false},
                      {"lines", code.lines()},
                      {"result", result},
                      {"type", packs_floats ? "f32" : vector_type(expression.element_bytes())},
                      {"format", format}});
}

}  // namespace wgops::kernels
