#pragma once

#include <memory>
#include <set>
#include <span>

#include "core/host_tensor.hpp"
#include "core/resize_spec.hpp"
#include "kernels/map/expression.hpp"

namespace wgops::fusion {

/// A tensor that need not be in memory: the expression's points, in order, are its elements. Operators build
/// longer and longer expressions, and only storing one costs a kernel.
struct Value {
  TensorSpec spec;
  kernels::Expression expression;    ///< a placeholder if the tensor is empty
  bool permuted = false;             ///< some of its axes were reordered
  std::set<std::size_t> nodes = {};  ///< of the graph, that the expression computes
};

/// Where values go when an expression cannot grow any further: to the GPU's memory, or to the host's.
class Lowering {
 public:
  Lowering() = default;
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;
  virtual ~Lowering() = default;

  /// The value as one dense load.
  virtual Value materialize(const Value& value) = 0;
  /// Whether one kernel can have all these leaves.
  virtual bool affordable(std::span<const kernels::Leaf> leaves) const = 0;
  /// Where to cut the indices of a load with a lookup so that each part can be bound, from 0 up to their
  /// count.
  virtual Ints lookup_cuts(const kernels::Leaf& leaf) const = 0;
  virtual Value resample(const Value& value, const ResizeSpec& spec, const TensorSpec& result) = 0;

  /// Only the host has such arithmetic.
  virtual bool computes_float64() const { return false; }

  /// A tensor that the host holds.
  Value known(std::shared_ptr<const HostTensor> tensor);

 private:
  virtual kernels::View keep(std::shared_ptr<const HostTensor> tensor) = 0;
};

Value loaded(const kernels::View& view, const Shape& shape);
/// Every element has these bits.
Value filled(const TensorSpec& spec, std::uint64_t bits);
/// Each element is `offset` plus the strides times its coordinates: an int32 if that holds them all, else an
/// int64.
Value coordinates(const Shape& shape, const Ints& strides, std::int64_t offset);

/// A function of `kernels::Step`, on arguments that are broadcast to `result`.
Value apply(Lowering& lowering, std::string_view function, const TensorSpec& result,
            std::vector<Value> arguments);
Value cast(Lowering& lowering, const Value& value, DType dtype);

}  // namespace wgops::fusion
