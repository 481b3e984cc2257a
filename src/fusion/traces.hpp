#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace wgops::fusion {

/// Stands for the nodes of a graph that went into a value. 0 is none.
using Trace = std::size_t;

/// Sets of nodes that share their parts, so that a long chain costs no more than its length.
class Traces {
 public:
  Trace add(std::optional<std::size_t> node, Trace earlier) { return push({node, earlier}); }
  Trace join(Trace a, Trace b) { return a == b || a == 0 || b == 0 ? std::max(a, b) : push({{}, a, b}); }

  /// The nodes, in order, but for those that an earlier call has given.
  std::vector<std::size_t> take(Trace trace) {
    std::vector<std::size_t> nodes;
    for (std::vector<Trace> left{trace}; !left.empty();) {
      const Link link = std::exchange(links_[left.back()], {});
      left.pop_back();
      if (link.node) nodes.push_back(*link.node);
      for (const Trace part : {link.first, link.second}) {
        if (part != 0) left.push_back(part);
      }
    }
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    return nodes;
  }

 private:
  struct Link {
    std::optional<std::size_t> node;
    Trace first = 0;
    Trace second = 0;
  };

  Trace push(Link link) {
    links_.push_back(link);
    return links_.size() - 1;
  }

  std::vector<Link> links_{{}};
};

}  // namespace wgops::fusion
