#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "harness/bench.hpp"
#include "harness/explain.hpp"
#include "harness/table.hpp"
#include "harness/tune.hpp"

/// The result files of docs/command-line.md.
namespace wgops::harness {

std::string test_json(const AdapterInfo& adapter, std::span<const Outcome> outcomes);
std::string bench_json(const AdapterInfo& adapter, const BenchSettings& settings,
                       std::span<const BenchResult> results);
std::string tune_json(const AdapterInfo& adapter, std::span<const TuneResult> results);
std::string explain_json(std::span<const Explanation> explanations);

/// Reads a file of `bench_json`. Errors name it.
Baseline read_baseline(const std::filesystem::path& file);

}  // namespace wgops::harness
