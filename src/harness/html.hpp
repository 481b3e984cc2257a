#pragma once

#include <span>
#include <string>

#include "harness/bench.hpp"

namespace wgops::harness {

/// One page with no script and nothing to fetch: a bar for each case, the device and the method.
std::string bench_html(const AdapterInfo& adapter, const BenchSettings& settings,
                       std::span<const BenchResult> results);

}  // namespace wgops::harness
