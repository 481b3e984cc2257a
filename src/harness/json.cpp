#include "harness/json.hpp"

#include <nlohmann/json.hpp>

#include <fstream>

#include "core/fail.hpp"

namespace wgops::harness {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;
constexpr int kMaxDepth = 16;

Json start_file(std::string_view format) { return {{"format", format}, {"version", kVersion}}; }

Json start_file(std::string_view format, const AdapterInfo& adapter) {
  Json root = start_file(format);
  root["device"] = adapter.name;
  root["backend"] = adapter.backend;
  root["driver"] = adapter.driver;
  root["software"] = adapter.software;
  return root;
}

/// Names come from users' files and paths, which need not be valid UTF-8.
std::string finish_file(const Json& root) {
  return root.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json identify(const Outcome& outcome) {
  Json entry{
      {"op", outcome.op}, {"case", outcome.name}, {"file", outcome.file}, {"variant", outcome.variant}};
  if (outcome.error) entry["error"] = *outcome.error;
  return entry;
}

Json with_verdict(Json entry, const Outcome& outcome) {
  entry["status"] = static_cast<int>(outcome.status);
  if (!outcome.passed()) entry["message"] = outcome.message;
  return entry;
}

Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

Json bench_entry(const BenchResult& result) {
  Json entry = identify(result.outcome);
  entry["bytes"] = result.bytes;
  entry["time_us"] = result.time.microseconds;
  entry["spread"] = result.time.spread;
  entry["copy_us"] = result.limit.copy.microseconds;
  entry["flops"] = static_cast<std::uint64_t>(result.flops);
  entry["limit_us"] = result.limit.microseconds();
  entry["share"] = or_null(result.share());
  entry["gb_per_s"] = result.gigabytes_per_second();
  entry["gflop_per_s"] = result.gigaflops_per_second();
  entry["host_us"] = or_null(result.host_microseconds);
  entry["first_call_ms"] = result.first_call_milliseconds;
  entry["dispatches"] = result.dispatches;
  entry["sampled"] = result.sampled;
  entry["primary"] = result.primary;
  if (result.model) {
    entry["wall_us"] = result.model->wall_microseconds;
    entry["first_s"] = result.model->first_seconds;
    entry["peak_bytes"] = result.model->peak_bytes;
  }
  for (const DispatchTime& row : result.profile) {
    entry["profile"].push_back({{"dispatch", row.dispatch},
                                {"nodes", row.nodes},
                                {"variant", row.variant},
                                {"kind", row.kind},
                                {"time_us", row.microseconds},
                                {"bytes", row.bytes},
                                {"flops", row.flops},
                                {"share", or_null(row.share)}});
  }
  return entry;
}

Json candidate_entry(const Candidate& candidate, const Limit& limit) {
  Json entry{{"variant", candidate.kernel.variant}, {"tunables", Json::object()}};
  for (const auto& [name, value] : candidate.kernel.tunables) entry["tunables"][name] = value;
  if (candidate.outcome.passed() && candidate.time.microseconds > 0) {
    entry["time_us"] = candidate.time.microseconds;
    entry["spread"] = candidate.time.spread;
    entry["share"] = limit.microseconds() / candidate.time.microseconds;
  }
  return with_verdict(entry, candidate.outcome);
}

const Json& field(const Json& object, const char* name, bool (Json::*is_right)() const noexcept,
                  const char* type) {
  const auto found = object.find(name);
  if (found == object.end()) fail("{} is missing", name);
  if (!((*found).*is_right)()) fail("{} is {:.60}, but must be {}", name, found->dump(), type);
  return *found;
}

std::string text_field(const Json& object, const char* name) {
  return field(object, name, &Json::is_string, "a string").get<std::string>();
}

double number_field(const Json& object, const char* name) {
  return field(object, name, &Json::is_number, "a number").get<double>();
}

Json parse_file(const std::filesystem::path& file) {
  std::error_code ignored;
  std::ifstream stream;
  if (!std::filesystem::is_directory(file, ignored)) stream.open(file, std::ios::binary);
  if (!stream.is_open()) fail("cannot open the baseline");
  try {
    return Json::parse(stream, [](int depth, Json::parse_event_t, const Json&) {
      if (depth > kMaxDepth) fail("the baseline nests deeper than {}", kMaxDepth);
      return true;
    });
  } catch (const Json::exception& error) {
    fail("the baseline is damaged: {}", error.what());
  }
}

}  // namespace

std::string test_json(const AdapterInfo& adapter, std::span<const Outcome> outcomes) {
  Json root = start_file("wgops-test", adapter);
  const auto passed = std::ranges::count_if(outcomes, &Outcome::passed);
  root["passed"] = passed;
  root["failed"] = std::ssize(outcomes) - passed;
  root["results"] = Json::array();
  for (const Outcome& outcome : outcomes) root["results"].push_back(with_verdict(identify(outcome), outcome));
  return finish_file(root);
}

std::string bench_json(const AdapterInfo& adapter, const BenchSettings& settings,
                       std::span<const BenchResult> results) {
  Json root = start_file("wgops-bench", adapter);
  const Shares shares = large_case_shares(results);
  root["prepared"] = !settings.unprepared;
  root["geometric_mean_share"] = shares.count > 0 ? Json(shares.geometric_mean) : Json();
  root["results"] = Json::array();
  root["failures"] = Json::array();
  for (const BenchResult& result : results) {
    if (result.outcome.passed()) {
      root["results"].push_back(bench_entry(result));
    } else {
      root["failures"].push_back(with_verdict(identify(result.outcome), result.outcome));
    }
  }
  return finish_file(root);
}

std::string tune_json(const AdapterInfo& adapter, std::span<const TuneResult> results) {
  Json root = start_file("wgops-tune", adapter);
  root["results"] = Json::array();
  for (const TuneResult& result : results) {
    Json entry = with_verdict(identify(result.outcome), result.outcome);
    entry["kind"] = result.kind;
    entry["copy_us"] = result.limit.copy.microseconds;
    entry["limit_us"] = result.limit.microseconds();
    entry["winner"] = result.winner ? Json(*result.winner) : Json();
    entry["candidates"] = Json::array();
    for (const Candidate& candidate : result.candidates) {
      entry["candidates"].push_back(candidate_entry(candidate, result.limit));
    }
    root["results"].push_back(std::move(entry));
  }
  return finish_file(root);
}

std::string explain_json(std::span<const Explanation> explanations) {
  Json root = start_file("wgops-explain");
  root["results"] = Json::array();
  for (const auto& [outcome, plan, network] : explanations) {
    Json entry = with_verdict(identify(outcome), outcome);
    if (outcome.passed()) entry["plan"] = Json::parse(kernels::to_json(plan));
    root["results"].push_back(std::move(entry));
  }
  return finish_file(root);
}

Baseline read_baseline(const std::filesystem::path& file) {
  return with_context(file.string(), [&] {
    const Json root = parse_file(file);
    if (root.contains("version") && number_field(root, "version") != kVersion) {
      fail("version is {}, but this wgops reads version {}", number_field(root, "version"), kVersion);
    }
    Baseline baseline{.file = file.string(), .device = text_field(root, "device")};
    for (const Json& entry : field(root, "results", &Json::is_array, "an array")) {
      with_context(fmt::format("results[{}]", baseline.entries.size()), [&] {
        const Timing time{number_field(entry, "time_us"),
                          entry.contains("spread") ? number_field(entry, "spread") : 0};
        baseline.entries.push_back({text_field(entry, "op"), text_field(entry, "case"), time});
      });
    }
    return baseline;
  });
}

}  // namespace wgops::harness
