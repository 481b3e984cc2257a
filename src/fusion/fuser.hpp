#pragma once

#include <map>
#include <unordered_map>

#include "fusion/lowering.hpp"
#include "kernels/planner.hpp"

namespace wgops::fusion {

/// Lowers to the GPU: it picks the kernel that stores a value, and keeps intermediates in temporaries.
class Fuser final : public Lowering {
 public:
  explicit Fuser(kernels::Planner& planner) : planner_(planner) {}

  kernels::Planner* planner() const override { return &planner_; }

  void store(const Value& value, const kernels::View& output) override;
  /// The same for the results of one node, in as few dispatches as may be. Empty ones are skipped.
  void store(const std::vector<std::pair<Value, kernels::View>>& results);
  bool cheap(const Value& value) const override;

  /// For `kernels::Stage::nodes`: the node that is about to be lowered, and then each of its results.
  void begin_node(std::size_t node) { node_ = node; }
  void end_node(Value& result) { result.trace = traces_.add(node_, result.trace); }
  void end_nodes() { node_.reset(); }

  Value materialize(const Value& value) override;
  Value keep(const Value& value) override;
  bool affordable(std::span<const kernels::Leaf> leaves) const override;
  Ints lookup_cuts(const kernels::Leaf& leaf) const override;
  Value produce(std::shared_ptr<const Producer> producer, const TensorSpec& result, Trace inputs) override;
  const Producer* producer_of(const kernels::Leaf& leaf) const override;
  std::optional<Production> production_of(const Value& value, const kernels::View& output) const override;
  bool store_strided(const Value& value, const kernels::View& output) override;
  /// As `store_strided` for each, or else for none.
  bool store_all_strided(const std::vector<std::pair<Value, kernels::View>>& results);
  void run_producers(const kernels::Expression& expression) override;
  void describe_stage(Trace trace, std::int64_t bytes) override;

 private:
  /// A producer that has not written `output`.
  struct Waiting {
    std::shared_ptr<const Producer> producer;
    kernels::View output;
    Shape shape;
    Trace trace = 0;
  };

  kernels::View hold(std::shared_ptr<const HostTensor> tensor) override {
    return planner_.constant(std::move(tensor));
  }
  const HostTensor& held(kernels::Slot slot) const override { return planner_.constant_at(slot); }
  const Waiting* waiting(kernels::Slot slot) const;
  std::optional<Production> taken_production(const Value& value, const kernels::View& output) const;
  void run(const Waiting& waiting, const kernels::Epilogue& epilogue, Trace trace);
  /// Gives each leaf that a map would read badly a permutation of its own. False if there is none.
  bool uncross(kernels::Expression& expression, const kernels::Leaf* spared = nullptr);

  kernels::Planner& planner_;
  std::map<std::uint32_t, Waiting> waiting_;  ///< by temporary
  /// What `materialize` has stored and where, by a hash of the expression.
  std::unordered_multimap<std::size_t, std::pair<kernels::Expression, kernels::View>> stored_;
  std::optional<std::size_t> node_ = 0;
};

}  // namespace wgops::fusion
