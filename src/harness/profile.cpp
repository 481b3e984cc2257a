#include "harness/profile.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace wgops::harness {
namespace {

/// A fused kernel can have dozens.
constexpr std::size_t kMaxNodesShown = 4;

}  // namespace

std::vector<std::string> node_labels(const graph::Network& network, const std::vector<std::size_t>& nodes) {
  if (nodes.empty()) return {"a copy to an output"};
  std::vector<std::string> labels;
  labels.reserve(nodes.size());
  for (const std::size_t node : nodes) labels.push_back(network.nodes[node].label);
  return labels;
}

std::vector<DispatchTime> profile(const Prepared& call, const graph::Network* network, Timer& timer) {
  const kernels::Plan& plan = runtime::plan_of(call);
  const std::vector<double> times = timer.time_dispatches(call);
  std::vector<DispatchTime> all;
  all.reserve(times.size());
  for (std::size_t number = 0; number < plan.stages.size(); ++number) {
    const kernels::Stage& stage = plan.stages[number];
    const std::size_t end =
        number + 1 < plan.stages.size() ? plan.stages[number + 1].first_dispatch : times.size();
    double total = 0;
    for (std::size_t i = stage.first_dispatch; i < end; ++i) total += times[i];
    const double limit = timer.estimate_limit(stage.bytes, static_cast<double>(stage.flops));
    for (std::size_t i = stage.first_dispatch; i < end; ++i) {
      all.push_back({i, number,
                     network != nullptr ? node_labels(*network, stage.nodes) : std::vector<std::string>(),
                     stage.variant, stage.kind, times[i], stage.bytes, stage.flops,
                     total > 0 ? std::optional(limit / total) : std::nullopt});
    }
  }
  std::ranges::stable_sort(all, std::greater<>(), &DispatchTime::microseconds);
  return all;
}

void print_profile(const std::vector<DispatchTime>& dispatches, Console& console) {
  constexpr std::string_view kLine = "  {:>8} {:>9} {:>6} {:>6} {:>8} {:>8}  {:<18} {}";
  double total = 0;
  for (const DispatchTime& row : dispatches) total += row.microseconds;
  if (total <= 0) return;
  console.line(
      fmt::format(kLine, "dispatch", "time us", "of all", "share", "MB", "GFLOP", "variant", "nodes"));
  for (const DispatchTime& row : dispatches) {
    const std::size_t shown = std::min(row.nodes.size(), kMaxNodesShown);
    const std::string more =
        shown < row.nodes.size() ? fmt::format(" and {} more", row.nodes.size() - shown) : "";
    console.line(fmt::format(kLine, row.dispatch + 1, fmt::format("{:.1f}", row.microseconds),
                             fmt::format("{:.1f}%", 100 * row.microseconds / total),
                             fmt::format("{:.2f}", row.share.value_or(0)),
                             fmt::format("{:.1f}", static_cast<double>(row.bytes) / 1e6),
                             fmt::format("{:.2f}", static_cast<double>(row.flops) / 1e9), row.variant,
                             fmt::format("{}{}", fmt::join(std::span(row.nodes).first(shown), ", "), more)));
  }
}

}  // namespace wgops::harness
