#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/network.hpp"

namespace wgops::graph {

struct IndexRange {
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
};

/// Whether its second input indexes the `axis` of its first.
bool takes_indices(const ops::Operator& op);
/// Of a tensor of integers. For an empty one, `lowest` is above `highest`.
IndexRange index_range(const HostTensor& indices);
/// What is wrong, if an index lies outside an axis of this extent.
std::optional<std::string> index_fault(IndexRange range, std::int64_t extent);

/// Finds indices out of range in a network's Gathers, by outputs that it adds after the network's own.
class IndexCheck {
 public:
  explicit IndexCheck(Network& network);

  /// Of the added outputs, which are int64.
  const ops::Specs& outputs() const { return outputs_; }
  /// Names the first such node and its index. `values` are the added outputs' elements, end to end.
  std::optional<std::string> first_fault(std::span<const std::int64_t> values) const;

 private:
  struct Gather {
    std::string label;
    std::optional<IndexRange> constant_range;
  };

  std::vector<Gather> gathers_;
  ops::Specs outputs_;
};

}  // namespace wgops::graph
