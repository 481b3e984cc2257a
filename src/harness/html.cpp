#include "harness/html.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/table.hpp"

namespace wgops::harness {
namespace {

/// The share at the right end of a bar's track. The style sheet draws the limit at 1 / 1.25 of it.
constexpr double kTrackShare = 1.25;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>wgops benchmark</title>
<style>
:root { color-scheme: light dark; --bar: #2f76c7; --small: #9db6d3; --rule: #8884; --muted: #777; --bad: #cf3b30; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 96rem; margin: 2rem auto; padding: 0 1rem; }
h1 { margin-bottom: 0; }
p, li { max-width: 52rem; overflow-wrap: anywhere; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .5rem; text-align: right; white-space: nowrap; border-bottom: 1px solid var(--rule); }
.text { text-align: left; }
.name { text-align: left; white-space: normal; overflow-wrap: anywhere; min-width: 13rem; }
.primary .name { font-weight: 600; }
.track, .span { position: relative; width: 15rem; height: 1.1rem; }
.track::after { content: ""; position: absolute; left: 80%; top: -.3rem; bottom: -.3rem; border-left: 1px solid; }
.bar { height: 100%; background: var(--bar); }
.small .bar { background: var(--small); }
.note { color: var(--muted); }
.bad { color: var(--bad); }
</style>
<h1>wgops benchmark</h1>
)";

constexpr std::string_view kTableHead = R"(<div class="scroll"><table>
<thead><tr><th class="text">Operator<th class="name">Case<th class="text">Share of the limit<th><th>MB<th>Time, µs
<th>Limit, µs<th>GB/s<th>TFLOP/s<th>Host, µs<th>First call, ms<th class="text">Variant</thead>
)";

constexpr std::string_view kTableFoot = R"(</table></div>
<p class="note">The line marks the limit. Pale bars are cases under 15 MB with no product, whose time is mostly the
cost of a dispatch. Bold names are primary cases.</p>
)";

constexpr std::string_view kProfileHead = R"(<div class="scroll"><table>
<thead><tr><th>Dispatch<th class="text">Time<th>µs<th class="text">Share of the limit<th><th class="text">Variant
<th class="name">Nodes</thead>
)";

constexpr std::string_view kMethod = R"(<h2>Method</h2>
<p>Each result is checked against the CPU reference before it is timed. GPU timestamps enclose a batch of calls with
a barrier between them, after a warm-up, on random data, over rotating buffers that exceed the GPU's caches. The time
is the median over several batches.</p>
<p>The limit is the device's best plain copy that moves as many bytes as the inputs and outputs hold, timed the same
way in the same run. For a product it is at least its FLOPs at the device's measured float32 peak, plus an empty
dispatch. The share is the limit over the kernel's time. It can pass 1 where a kernel skips part of its input. Host
time is recording, finishing and submitting. The first call includes planning and compiling.</p>
</html>
)";

std::string escape(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    safe += markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

std::string introduction(const AdapterInfo& adapter, const BenchSettings& settings,
                         std::span<const BenchResult> results) {
  std::string html = fmt::format("<p class=\"note\">{}. {} calls.</p>\n", escape(describe(adapter)),
                                 settings.unprepared ? "Unprepared" : "Prepared");
  if (adapter.software) html += "<p class=\"bad\">These are no GPU figures.</p>\n";
  if (const Shares shares = large_case_shares(results); shares.count > 0) {
    html += fmt::format(
        "<p>Over the {} cases that move 15 MB or more or have a product, the geometric mean share of the "
        "limit is "
        "<strong>{:.2f}</strong>, and the least is {:.2f}.</p>\n",
        shares.count, shares.geometric_mean, shares.least);
  }
  for (const BenchResult& result : results) {
    if (result.outcome.passed()) continue;
    html += fmt::format("<p class=\"bad\">Failed: {}</p>\n", escape(result.outcome.message));
  }
  return html;
}

std::string row(const BenchResult& result) {
  const std::optional<double> share = result.share();
  return fmt::format(
      "<tr class=\"{}{}\"><td class=\"text\">{}<td class=\"name\">{}"
      "<td><div class=\"track\"><div class=\"bar\" style=\"width: {:.1f}%\"></div></div>"
      "<td>{}<td>{:.1f}<td>{:.1f}<td>{:.1f}<td>{:.1f}<td>{}<td>{}<td>{:.1f}<td class=\"text\">{}\n",
      result.large() ? "large" : "small", result.primary ? " primary" : "",
      escape(short_op_name(result.outcome.op)), escape(result.outcome.name),
      100 * std::min(share.value_or(0) / kTrackShare, 1.0), share ? fmt::format("{:.2f}", *share) : "",
      static_cast<double>(result.bytes) / 1e6, result.time.microseconds, result.limit.microseconds(),
      result.gigabytes_per_second(),
      result.metric_flops > 0 ? fmt::format("{:.2f}", result.gigaflops_per_second() / 1000) : "",
      result.host_microseconds ? fmt::format("{:.1f}", *result.host_microseconds) : "",
      result.first_call_milliseconds, escape(result.outcome.variant));
}

/// A model's own figures, and the profile.
std::string details(const BenchResult& result) {
  if (!result.model && result.profile.empty()) return "";
  std::string html = fmt::format("<h2>{}</h2>\n", escape(result.outcome.name));
  if (result.model) {
    html += fmt::format(
        "<p>A run takes {:.1f} µs and {} dispatches. The first result came after {:.2f} s. "
        "The buffers held {:.1f} MB at most.</p>\n",
        result.model->wall_microseconds, result.dispatches, result.model->first_seconds,
        static_cast<double>(result.model->peak_bytes) / 1e6);
  }
  if (result.profile.empty()) return html;
  html += kProfileHead;
  const double slowest = std::max(result.profile.front().microseconds, 1e-3);
  for (const DispatchTime& dispatch : result.profile) {
    html += fmt::format(
        "<tr><td>{}<td><div class=\"span\"><div class=\"bar\" style=\"width: {:.1f}%\"></div></div><td>{:.1f}"
        "<td><div class=\"track\"><div class=\"bar\" style=\"width: {:.1f}%\"></div></div><td>{:.2f}"
        "<td class=\"text\">{}<td class=\"name\">{}\n",
        dispatch.dispatch + 1, 100 * dispatch.microseconds / slowest, dispatch.microseconds,
        100 * std::min(dispatch.share.value_or(0) / kTrackShare, 1.0), dispatch.share.value_or(0),
        escape(dispatch.variant), escape(fmt::format("{}", fmt::join(dispatch.nodes, ", "))));
  }
  return html + "</table></div>\n";
}

}  // namespace

std::string bench_html(const AdapterInfo& adapter, const BenchSettings& settings,
                       std::span<const BenchResult> results) {
  std::string html = fmt::format("{}{}{}", kHead, introduction(adapter, settings, results), kTableHead);
  for (const BenchResult& result : results) {
    if (result.outcome.passed()) html += row(result);
  }
  html += kTableFoot;
  for (const BenchResult& result : results) {
    if (result.outcome.passed()) html += details(result);
  }
  return html.append(kMethod);
}

}  // namespace wgops::harness
