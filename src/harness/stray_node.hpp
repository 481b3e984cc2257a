#pragma once

#include <string>

#include "harness/test.hpp"
#include "harness/workload.hpp"

namespace wgops::harness {

/// For a graph whose result is wrong: a sentence that names a node which strays from the reference though the
/// nodes that it reads do not. Each node that is tried is the graph's only output, so that the nodes before
/// it fuse as they did. Empty if the reference would take too long.
std::string find_stray_node(const Device& device, const cases::Case& test, const Workload& workload,
                            const TestSettings& settings, const OnProgress& on_progress);

}  // namespace wgops::harness
