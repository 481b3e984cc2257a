#include "harness/table.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace wgops::harness {
namespace {

constexpr std::size_t kMaxNameWidth = 80;
constexpr std::string_view kRow = "{:<{}}  {:<{}} {:>7} {:>10} {:>6} {:>7} {:>7} {:>9} {:>6} {:>8} {:>8}  {}";

std::string fixed(std::optional<double> value, int digits) {
  return value ? fmt::format("{:.{}f}", *value, digits) : "-";
}

}  // namespace

std::string short_op_name(const std::string& id) { return id.substr(id.rfind('.') + 1); }

Table::Table(std::span<const cases::Case> cases, Console& console) : console_(console) {
  for (const cases::Case& test : cases) {
    op_width_ = std::max(op_width_, short_op_name(test.request.op).size());
    name_width_ = std::clamp(test.name.size() + (test.primary ? 2 : 0), name_width_, kMaxNameWidth);
  }
}

void Table::print_heading() {
  console_.line(fmt::format(kRow, "op", op_width_, "case", name_width_, "MB", "time us", "spread", "GB/s",
                            "TFLOP/s", "limit us", "share", "host us", "first ms", "variant"));
}

void Table::print_row(const BenchResult& result) {
  const Outcome& outcome = result.outcome;
  if (!outcome.passed()) {
    console_.line("FAIL " + outcome.message);
    return;
  }
  const std::string dispatches =
      result.dispatches > 1 ? fmt::format(" ({} dispatches)", result.dispatches) : "";
  console_.line(fmt::format(
      kRow, short_op_name(outcome.op), op_width_, outcome.name + (result.primary ? " *" : ""), name_width_,
      fixed(static_cast<double>(result.bytes) / 1e6, 1), fixed(result.time.microseconds, 1),
      fixed(100 * result.time.spread, 1) + "%", fixed(result.gigabytes_per_second(), 1),
      result.metric_flops > 0 ? fixed(result.gigaflops_per_second() / 1000, 2) : "-",
      fixed(result.limit.microseconds(), 1), fixed(result.share(), 2), fixed(result.host_microseconds, 1),
      fixed(result.first_call_milliseconds, 1), outcome.variant + dispatches));
  if (result.model) {
    console_.line(fmt::format("  wall {:.1f} us, first result in {:.2f} s, peak {:.1f} MB{}",
                              result.model->wall_microseconds, result.model->first_seconds,
                              static_cast<double>(result.model->peak_bytes) / 1e6,
                              outcome.error ? fmt::format(", error {:.1e}", *outcome.error) : ""));
  }
  print_profile(result.profile, console_);
}

void Table::print_summary(std::span<const BenchResult> results, bool antialias_apart) {
  const auto timed =
      std::ranges::count_if(results, [](const BenchResult& result) { return result.outcome.passed(); });
  const bool any_primary = std::ranges::any_of(results, &BenchResult::primary);
  console_.line(fmt::format("\n{} timed, {} failed{}", timed, std::ssize(results) - timed,
                            any_primary ? "; * marks a primary case" : ""));
  const auto print = [&](std::string_view which, std::optional<bool> antialias) {
    const Shares shares = large_case_shares(results, antialias);
    if (shares.count == 0) return;
    console_.line(
        fmt::format("share of the limit over the {} cases of 15 MB or more, or with a product{}: geometric "
                    "mean {:.3f}, least {:.3f}",
                    shares.count, which, shares.geometric_mean, shares.least));
  };
  if (antialias_apart && large_case_shares(results, true).count > 0) {
    print(" with antialias", true);
    print(" without antialias", false);
  }
  print("", std::nullopt);
}

void print_changes(const Baseline& baseline, std::span<const BenchResult> results, Console& console) {
  std::size_t compared = 0;
  std::vector<std::pair<double, std::string>> changes;
  for (const BenchResult& result : results) {
    const auto old = std::ranges::find_if(baseline.entries, [&](const BaselineEntry& entry) {
      return short_op_name(entry.op) == short_op_name(result.outcome.op) && entry.name == result.outcome.name;
    });
    if (old == baseline.entries.end() || !result.share() || old->time.microseconds <= 0) continue;
    ++compared;
    if (!differ(old->time, result.time)) continue;
    const double change = result.time.microseconds / old->time.microseconds - 1;
    changes.emplace_back(
        change, fmt::format("  {} {:+6.1f}%  {:9.1f} -> {:9.1f} us  {} {}", change > 0 ? "slower" : "faster",
                            100 * change, old->time.microseconds, result.time.microseconds,
                            short_op_name(old->op), old->name));
  }
  console.line(fmt::format("\nagainst {}: {} of the {} cases in both runs moved beyond the noise",
                           baseline.file, changes.size(), compared));
  std::ranges::sort(changes, std::greater<>());
  for (const auto& [change, text] : changes) console.line(text);
}

}  // namespace wgops::harness
