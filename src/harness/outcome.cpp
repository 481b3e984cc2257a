#include "harness/outcome.hpp"

#include <new>
#include <tuple>

#include "core/fail.hpp"

namespace wgops::harness {

std::pair<Status, std::string> current_failure() {
  try {
    throw;
  } catch (const DeviceError& error) {
    return {Status::device_failure, error.what()};
  } catch (const std::bad_alloc&) {
    return {Status::bad_input, "the host has too little memory for these tensors"};
  } catch (const std::exception& error) {
    return {Status::bad_input, error.what()};
  }
}

Outcome attempt(const cases::Case& test, const std::function<std::optional<std::string>(Outcome&)>& body) {
  Outcome outcome{.file = test.file, .op = test.request.op, .name = test.name};
  try {
    test.check();
    const std::optional<std::string> fault = body(outcome);
    if (!fault) return outcome;
    outcome.status = Status::wrong_result;
    outcome.message =
        outcome.error ? fmt::format("the error is {:.1e} of the largest value; {}", *outcome.error, *fault)
                      : *fault;
  } catch (const std::exception&) {
    std::tie(outcome.status, outcome.message) = current_failure();
    if (test.error) return outcome;  // which names the case already
  }
  const std::string variant = outcome.variant.empty() ? "" : fmt::format(", variant {}", outcome.variant);
  outcome.message = fmt::format("{}{}: {}", test.where(), variant, outcome.message);
  return outcome;
}

}  // namespace wgops::harness
