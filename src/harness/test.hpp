#pragma once

#include <wgops/device.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cases/case.hpp"
#include "harness/console.hpp"
#include "harness/outcome.hpp"
#include "harness/workload.hpp"

namespace wgops::harness {

struct TestSettings {
  KernelChoice kernel = {};  ///< overrides each case's own
  bool unprepared = false;
  std::optional<std::uint64_t> offset = {};  ///< as in `Layout`
};

/// What is wrong with the case's result on a workload, if anything. It notes the variant and the error.
std::optional<std::string> check_case(const Device& device, const cases::Case& test, const Workload& workload,
                                      const TestSettings& settings, Outcome& outcome,
                                      const OnProgress& on_progress = {});

/// Runs one case, and checks every element and the guard bytes. Reports errors in the outcome.
Outcome test_case(const Device& device, const cases::Case& test, const TestSettings& settings = {});

/// Prints each failure, with the node of a graph that causes it, and last the line "N passed, N failed".
std::vector<Outcome> test_cases(const Device& device, std::span<const cases::Case> cases,
                                const TestSettings& settings, Console& console);

}  // namespace wgops::harness
