#pragma once

#include <wgops/model.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "harness/console.hpp"
#include "harness/outcome.hpp"

namespace wgops::cli {

using harness::Console;
using harness::Status;

/// The parsed command line. Each command reads its own part.
struct Options {
  std::string device;
  bool default_limits = false;
  std::optional<std::uint64_t> max_binding;
  std::string tuning;

  std::vector<std::string> paths;
  std::string op;
  std::string filter;
  std::string preset;
  std::string variant;
  std::vector<std::string> tunables;  ///< NAME=VALUE
  std::vector<std::string> extents;   ///< SYMBOL=EXTENT
  bool unprepared = false;
  bool sampled = false;
  bool profile = false;
  std::optional<double> max_error;
  std::optional<std::uint64_t> offset;

  std::string json;
  std::string html;
  std::string baseline;

  std::string sweep;
  std::uint64_t seed = 1;
  std::size_t count = 100;
  std::string worst;

  bool as_json = false;
  bool no_wgsl = false;

  std::vector<std::string> inputs;  ///< NAME=FILE
  std::vector<std::string> attributes;
  std::vector<std::string> outputs;
  bool check_indices = false;
  std::uint64_t max_loop_trips = ModelOptions().max_loop_trips;
};

Status list_devices(const Options& options, Console& console);
Status list_operators(const Options& options, Console& console);
Status info(const Options& options, Console& console);
Status run(const Options& options, Console& console);
/// Not for users: it is how the Python package reads a model.
Status test(const Options& options, Console& console);
Status bench(const Options& options, Console& console);
Status tune(const Options& options, Console& console);
Status explain(const Options& options, Console& console);

}  // namespace wgops::cli
