#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "harness/bench.hpp"
#include "harness/console.hpp"

namespace wgops::harness {

/// Benchmark results as text, a row at a time.
class Table {
 public:
  /// Its columns fit these cases.
  Table(std::span<const cases::Case> cases, Console& console);

  void print_heading();
  void print_row(const BenchResult& result);
  /// The counts, and last the geometric mean of the shares. `antialias_apart` gives those cases their own.
  void print_summary(std::span<const BenchResult> results, bool antialias_apart);

 private:
  Console& console_;
  std::size_t op_width_ = 2;
  std::size_t name_width_ = 4;
};

/// "Tile" for "ai.onnx.Tile".
std::string short_op_name(const std::string& id);

/// A case's time in an earlier run.
struct BaselineEntry {
  std::string op;
  std::string name;
  Timing time;
};

struct Baseline {
  std::string file;
  std::string device;
  std::vector<BaselineEntry> entries;
};

/// Lists the cases whose time moved beyond the noise.
void print_changes(const Baseline& baseline, std::span<const BenchResult> results, Console& console);

}  // namespace wgops::harness
