#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>

#include "cases/case.hpp"

namespace wgops::harness {

/// In reports, for a model that has several plans.
inline const std::string kSegmentedVariant = "segments";

/// The command line's exit statuses. The highest wins.
enum class Status { success = 0, wrong_result = 1, bad_input = 2, device_failure = 3 };

/// What became of one case.
struct Outcome {
  std::string file = {};
  std::string op = {};
  std::string name = {};
  std::string variant = {};
  Status status = Status::success;
  std::string message = {};          ///< of a failure; it names the file and the case
  std::optional<double> error = {};  ///< of a model, or with `Case::max_error`: as that counts it

  bool passed() const { return status == Status::success; }
};

/// The status for the exception being handled, and its message.
std::pair<Status, std::string> current_failure();

/// Runs `body`, which may note the variant and returns what is wrong with the result, if anything. An error
/// of the case's own or one that `body` throws is a failed outcome, so that a run can go on.
Outcome attempt(const cases::Case& test, const std::function<std::optional<std::string>(Outcome&)>& body);

template <class Results, class Projection = std::identity>
Status worst_status(const Results& results, Projection outcome_of = {}) {
  Status worst = Status::success;
  for (const auto& result : results) worst = std::max(worst, std::invoke(outcome_of, result).status);
  return worst;
}

}  // namespace wgops::harness
