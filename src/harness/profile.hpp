#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "harness/console.hpp"
#include "harness/timing.hpp"

namespace wgops::harness {

struct DispatchTime {
  std::size_t dispatch = 0;  ///< its place in the run, from 0
  std::size_t stage = 0;
  std::vector<std::string> nodes;
  std::string variant;
  std::string kind;
  double microseconds = 0;
  // These are of the whole kernel, which may be several dispatches.
  std::uint64_t bytes = 0;
  std::uint64_t flops = 0;
  std::optional<double> share = {};
};

/// Each dispatch of a call as it runs among the others, slowest first. `network` is the callee's, or null.
std::vector<DispatchTime> profile(const Prepared& call, const graph::Network* network, Timer& timer);

/// The labels of a stage's nodes.
std::vector<std::string> node_labels(const graph::Network& network, const std::vector<std::size_t>& nodes);

void print_profile(const std::vector<DispatchTime>& dispatches, Console& console);

}  // namespace wgops::harness
