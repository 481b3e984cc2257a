#pragma once

#include <deque>

#include "core/dtype.hpp"
#include "ops/common.hpp"

/// Operators that are written as a few calls of others. The one function gives the contract's `infer`, the
/// lowering and the CPU reference.
namespace wgops::ops {

/// A tensor of a `Decomposition`. Axes may count from the end.
struct Term {
  Decomposition* owner = nullptr;
  std::size_t id = 0;

  const TensorSpec& spec() const;
  DType dtype() const { return spec().dtype; }
  const Shape& shape() const { return spec().shape; }
  std::int64_t rank() const { return std::ssize(shape()); }
  std::int64_t extent(std::int64_t axis) const { return shape()[position(axis)]; }
  std::int64_t elements() const { return kernels::volume(shape()); }
  /// The product of the extents from `begin` up to `end`, which count from the front.
  std::int64_t volume(std::int64_t begin, std::int64_t end) const;
  std::int64_t position(std::int64_t axis) const { return axis < 0 ? axis + rank() : axis; }
  /// False for an optional input that was left out.
  bool given() const { return shape() != Shape{0}; }

  Term to(DType dtype) const;
  Term floats() const { return to(DType::float32); }
  Term reshape(const Shape& shape) const;
  Term flat() const { return reshape({elements()}); }
  /// Replaces one axis by several.
  Term split(std::int64_t axis, const Shape& extents) const;
  /// A list as a tensor of that rank, along that axis.
  Term along(std::int64_t axis, std::int64_t rank) const;
  Term expand(const Shape& shape) const;
  Term transpose(const Ints& perm) const;
  Term move_axis(std::int64_t from, std::int64_t to) const;
  Term slice(std::int64_t axis, std::int64_t start, std::int64_t count, std::int64_t step = 1) const;
  /// A slice of one, without its axis.
  Term at(std::int64_t axis, std::int64_t index) const;
  Term reversed(std::int64_t axis) const { return slice(axis, extent(axis) - 1, extent(axis), -1); }
  /// With zeros. A negative count cuts.
  Term pad(std::int64_t axis, std::int64_t before, std::int64_t after) const;
  /// An index out of range gives zeros.
  Term gather(std::int64_t axis, Term indices) const;
  /// `op` is such as "ReduceSum".
  Term reduce(std::string_view op, const Ints& axes, bool keep_axes = false) const;
  /// The same tensor, stored before anything reads it.
  Term stored() const;
  /// A scalar of its dtype.
  Term number(double value) const;
};

/// The calls that compute one request.
class Decomposition {
 public:
  struct Tensor {
    TensorSpec spec;
    std::function<std::uint64_t(std::int64_t)> bits = {};  ///< of a constant's elements
    bool stored = false;

    std::shared_ptr<const HostTensor> constant() const;
  };

  struct Step {
    const Operator* op = nullptr;
    Request request;
    std::vector<std::size_t> inputs;
    std::size_t first_output = 0;
  };

  /// The first tensors are the request's inputs.
  explicit Decomposition(const Request& of, const std::function<Terms(Decomposition&)>& decompose = {});
  Decomposition(const Decomposition&) = delete;
  Decomposition& operator=(const Decomposition&) = delete;
  ~Decomposition() = default;

  /// Not `given` if it was left out.
  Term input(std::size_t position);
  /// Throws if it was left out.
  Term required(std::size_t position);
  /// Throws unless it is float32, float16 or bfloat16.
  Term float_input(std::size_t position);
  /// Throws unless it has that many axes.
  void check_rank(std::size_t position, std::initializer_list<std::int64_t> ranks) const;
  /// Throws unless it has one of these dtypes, if it is given.
  void check_dtype(std::size_t position, std::initializer_list<DType> dtypes) const;
  Term absent();

  /// A host operand of one element counts as a number.
  std::int64_t integer(std::string_view name, std::int64_t usual) const;
  /// Throws if it is absent with no `usual`, or is less than `least`, or huge.
  std::int64_t at_least(std::string_view name, std::int64_t least,
                        std::optional<std::int64_t> usual = {}) const;
  /// So many integers, each as for `at_least`.
  Ints list(std::string_view name, std::int64_t count, std::int64_t least,
            std::optional<std::int64_t> usual = {}) const;
  double real(std::string_view name, double usual) const;
  bool flag(std::string_view name, bool usual = false) const;
  /// The first word is the default.
  std::string_view word(std::string_view name, std::initializer_list<std::string_view> words) const;
  /// Those of the request's attributes that have these names.
  Attributes forwarded(std::initializer_list<std::string_view> names) const;

  Term table(TensorSpec spec, std::function<std::uint64_t(std::int64_t)> bits);
  Term number(DType dtype, double value);
  Term filled(const TensorSpec& spec, double value) { return number(spec.dtype, value).expand(spec.shape); }
  /// 0, 1, 2 and so on, as int32.
  Term iota(std::int64_t count);
  Terms add(std::string_view op, const Terms& inputs, Attributes attributes = {});

  const Request& request;
  std::deque<Tensor> tensors;
  std::vector<Step> steps;
  Terms outputs;
};

/// The first output of a call. `inputs` is not empty.
Term node(std::string_view op, const Terms& inputs, Attributes attributes = {});
Term concat(const Terms& parts, std::int64_t axis);
inline Term where(Term condition, Term then, Term otherwise) {
  return node("Where", {condition, then, otherwise});
}
inline Term where(Term condition, Term then, double otherwise) {
  return where(condition, then, then.number(otherwise));
}
inline Term clip(Term x, double least, double most) {
  return node("Min", {node("Max", {x, x.number(least)}), x.number(most)});
}

// A number takes the dtype of the other side.
#define WGOPS_TERM_OPERATOR(symbol, name)                                         \
  inline Term operator symbol(Term a, Term b) { return node(name, {a, b}); }      \
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>> \
  Term operator symbol(Term a, Number b) {                                        \
    return node(name, {a, a.number(static_cast<double>(b))});                     \
  }                                                                               \
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>> \
  Term operator symbol(Number a, Term b) {                                        \
    return node(name, {b.number(static_cast<double>(a)), b});                     \
  }
WGOPS_TERM_OPERATOR(+, "Add")
WGOPS_TERM_OPERATOR(-, "Sub")
WGOPS_TERM_OPERATOR(*, "Mul")
WGOPS_TERM_OPERATOR(/, "Div")
WGOPS_TERM_OPERATOR(%, "Mod")
WGOPS_TERM_OPERATOR(<, "Less")
WGOPS_TERM_OPERATOR(<=, "LessOrEqual")
WGOPS_TERM_OPERATOR(>, "Greater")
WGOPS_TERM_OPERATOR(>=, "GreaterOrEqual")
WGOPS_TERM_OPERATOR(&, "BitwiseAnd")
WGOPS_TERM_OPERATOR(^, "BitwiseXor")
#undef WGOPS_TERM_OPERATOR
inline Term equal(Term a, Term b) { return node("Equal", {a, b}); }
inline Term both(Term a, Term b) { return node("And", {a, b}); }
inline Term either(Term a, Term b) { return node("Or", {a, b}); }
inline Term shift_right(Term a, Term count) { return node("BitShift", {a, count}, {{"direction", "RIGHT"}}); }
inline Term bit_cast(Term x, DType dtype) {
  return node("BitCast", {x}, {{"to", std::string(dtype_name(dtype))}});
}
/// x + addend, if that is given.
inline Term plus_optional(Term x, Term addend) { return addend.given() ? x + addend.to(x.dtype()) : x; }

/// Lowers the terms that `decompose` gives for the call's inputs.
Values lower_terms(const Call& call, const std::function<Terms(Decomposition&)>& decompose);

}  // namespace wgops::ops
