#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/host_tensor.hpp"
#include "fusion/producer.hpp"
#include "fusion/traces.hpp"

namespace wgops::fusion {

/// A tensor that need not be in memory: the expression's points, in order, are its elements. Operators build
/// longer and longer expressions, and only storing one costs a kernel.
struct Value {
  TensorSpec spec;
  kernels::Expression expression;  ///< a placeholder if the tensor is empty
  bool permuted = false;           ///< some of its axes were reordered
  Trace trace = 0;
};

/// A value as a producer's result and a map over it.
struct Production {
  std::shared_ptr<const Producer> producer;
  kernels::Slot result;
  kernels::Epilogue epilogue;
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
  /// The value as one plain load, in whatever order of memory is cheapest to write.
  virtual Value keep(const Value& value) { return materialize(value); }
  /// Whether several kernels had better each compute the value than read it from memory.
  virtual bool cheap(const Value& /*value*/) const { return true; }
  /// Whether one kernel can have all these leaves.
  virtual bool affordable(std::span<const kernels::Leaf> leaves) const = 0;
  /// Where to cut the indices of a load with a lookup so that each part can be bound, from 0 up to their
  /// count.
  virtual Ints lookup_cuts(const kernels::Leaf& leaf) const = 0;

  /// Null on the host, which has no producers.
  virtual kernels::Planner* planner() const { return nullptr; }
  /// Writes a value that is not empty, densely.
  virtual void store(const Value& /*value*/, const kernels::View& /*output*/) {}
  /// The producer's result, which it will write densely.
  virtual Value produce(std::shared_ptr<const Producer> producer, const TensorSpec& result, Trace inputs);
  /// Null unless the leaf reads the result of a producer that has not run.
  virtual const Producer* producer_of(const kernels::Leaf& /*leaf*/) const { return nullptr; }
  /// Nothing unless the value reads each element of such a result once. `output` is over the value's space.
  virtual std::optional<Production> production_of(const Value& /*value*/,
                                                  const kernels::View& /*output*/) const {
    return {};
  }
  /// Has such a producer write the value to `output`. False if there is none that can.
  virtual bool store_strided(const Value& /*value*/, const kernels::View& /*output*/) { return false; }
  /// Runs the producers whose results the expression reads.
  virtual void run_producers(const kernels::Expression& /*expression*/) {}
  /// Notes for reports which nodes the stage at hand computes, and how many bytes it moves.
  virtual void describe_stage(Trace /*trace*/, std::int64_t /*bytes*/) {}
  bool awaits_producer(const Value& value) const;

  /// Only the host has such arithmetic.
  virtual bool computes_float64() const { return false; }

  /// A tensor that the host holds.
  Value known(std::shared_ptr<const HostTensor> tensor);
  /// Null unless the value is the whole of a small tensor that the host holds, in its order.
  const HostTensor* contents(const Value& value) const;
  Trace join(Trace a, Trace b) { return traces_.join(a, b); }

 protected:
  Traces traces_;

 private:
  virtual kernels::View hold(std::shared_ptr<const HostTensor> tensor) = 0;
  /// The tensor for which `hold` gave this slot.
  virtual const HostTensor& held(kernels::Slot slot) const = 0;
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
/// Gives the expressions one space, if their axes nest.
bool unify(std::vector<kernels::Expression>& parts);
Value cast(Lowering& lowering, const Value& value, DType dtype);

/// As `std::vector{first, rest...}`, which would copy them.
template <class T, class... Rest>
std::vector<T> list_of(T first, Rest... rest) {
  std::vector<T> all;
  all.reserve(1 + sizeof...(rest));
  all.push_back(std::move(first));
  (all.push_back(std::move(rest)), ...);
  return all;
}

}  // namespace wgops::fusion
