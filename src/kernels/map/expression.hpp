#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "kernels/signature.hpp"
#include "kernels/view.hpp"

namespace wgops::kernels {

/// How a leaf follows one axis of the index space.
struct Walk {
  std::int64_t stride = 0;
  std::int64_t index_stride = 0;  ///< of a lookup's indices
  /// The leaf's window. Outside it a load is unspecified and a guard is false.
  std::int64_t begin = 0;
  std::int64_t end = 1;

  bool operator==(const Walk&) const = default;
};

/// One more term of a load's address: `pitch` times an index that is read from memory. A negative index
/// counts from `extent`. The load is zero unless the index is one of `count` from `first`, where the term is
/// 0.
struct Lookup {
  Slot slot;
  DType dtype = DType::int64;
  std::int64_t offset = 0;
  std::int64_t pitch = 0;
  std::int64_t extent = 0;
  std::int64_t first = 0;
  std::int64_t count = 0;

  bool operator==(const Lookup&) const = default;
};

struct Leaf {
  enum class Kind {
    load,        ///< the element at `offset` plus the strides times the coordinates
    coordinate,  ///< that sum itself, as an int32 or int64
    constant,
    guard,  ///< whether the point is inside the window
    given,  ///< what the kernel that the expression is fused into has computed
  };

  Kind kind = Kind::load;
  DType dtype = DType::float32;
  Slot slot = {};
  std::int64_t offset = 0;
  std::uint64_t bits = 0;  ///< of a constant
  std::optional<Lookup> lookup = {};
  std::vector<Walk> axes = {};

  View view() const;
  View index_view() const;
  /// The bytes that a load reads in its window, and those of its indices.
  ByteRange range() const;
  ByteRange index_range() const;
  /// The distinct bytes that it reads, at most.
  std::int64_t footprint() const;
  bool windowed(const Shape& space) const;
  /// A load with no lookup and no window.
  bool plain(const Shape& space) const { return kind == Kind::load && !lookup && !windowed(space); }
  /// A plain load of one element after another.
  bool dense(const Shape& space) const;

  bool operator==(const Leaf&) const = default;
};

/// `function` names one of map/floats.wgsl or map/integers.wgsl without its suffix, or is "select" or "cast".
struct Step {
  std::string_view function;  ///< empty for a leaf
  DType dtype = DType::float32;
  std::vector<std::size_t> arguments = {};  ///< earlier steps
  std::size_t leaf = 0;

  bool operator==(const Step&) const = default;
};

/// What a map computes at each point of an index space: the last of its steps. Leaves and selections keep
/// every bit. Floats are float32 from one step to the next, and integers wrap to their dtype at each.
struct Expression {
  Shape space;
  std::vector<Leaf> leaves;
  std::vector<Step> steps;

  DType dtype() const { return steps.back().dtype; }
  std::int64_t element_bytes() const { return static_cast<std::int64_t>(dtype_size(dtype())); }
  /// Null unless the expression is a leaf alone.
  const Leaf* only_leaf() const { return steps.size() == 1 ? leaves.data() : nullptr; }
  bool moves_bits() const;
  std::int64_t footprint() const;

  /// Drops unit axes and merges neighbours that every leaf allows. Leaves at least one axis.
  void simplify();
  /// Splits axes until each axis of `shape`, which has the same volume, is a run of them. False if it cannot.
  [[nodiscard]] bool refine(const Shape& shape);
  void insert_axis(std::size_t position, std::int64_t extent);
  void reorder(const std::vector<std::size_t>& order);
  /// Point `i` becomes what `start + i * step` was. Points that were not there are outside the windows.
  void slice(std::size_t axis, std::int64_t start, std::int64_t step, std::int64_t count);

  Expression part(const Box& box) const;
  /// The expression whose value is that of one step.
  Expression up_to(std::size_t step) const;
  /// The expression with a leaf in place of one step.
  Expression replacing(std::size_t step, Leaf leaf) const;

  bool operator==(const Expression&) const = default;
};

void sign(Signature& signature, const Expression& expression);

/// A leaf with no strides, whose window is the whole space.
Leaf make_leaf(Leaf::Kind kind, DType dtype, const Shape& space);
Leaf load_leaf(const View& view, const Shape& space);
Expression of_leaf(Leaf leaf, Shape space);
inline Expression load(const View& view, const Shape& space) {
  return of_leaf(load_leaf(view, space), space);
}
/// The arguments have one space.
Expression combine(std::string_view function, DType dtype, const std::vector<Expression>& arguments);

}  // namespace wgops::kernels
