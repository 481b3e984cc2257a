#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "fusion/fuser.hpp"
#include "graph/plan.hpp"

namespace wgops::graph {

/// Has producers store the parts of a Concat straight into its result, so that it costs no pass of its own.
class ConcatsInPlace {
 public:
  /// The Concats whose results are in `excluded` are left as they are.
  ConcatsInPlace(const Network& network, const Resolved& resolved, fusion::Fuser& fuser,
                 const std::unordered_set<Id>& excluded);

  /// If the tensor is such a part and a producer can store it there, it becomes a load of that place.
  void place(Id id, fusion::Value& value);
  /// The node's result, if it is a Concat whose parts are all in place.
  std::optional<fusion::Value> joined(const Node& node) const;
  /// Has a Concat's parts stored straight into a dense output. False, with the output untouched, unless that
  /// saves a producer's result a pass.
  bool store(const ops::Call& concat, kernels::View output);
  /// The results of which a dispatch read one part while it wrote another. WebGPU forbids two writable
  /// bindings that overlap, so the plan must be made again without these.
  std::unordered_set<Id> aliased() const;

 private:
  struct Whole {
    TensorSpec spec;
    std::size_t axis = 0;
    std::size_t missing = 0;
    std::optional<kernels::View> view = {};  ///< in the order that suits its first part
  };
  struct Part {
    Id whole = 0;
    std::int64_t start = 0;
  };

  /// False unless each part is one stretch of whole words of the output.
  bool store_end_to_end(const ops::Call& concat, std::size_t axis, kernels::View output);

  fusion::Fuser& fuser_;
  std::unordered_map<Id, Whole> wholes_;
  std::unordered_map<Id, Part> parts_;
};

}  // namespace wgops::graph
