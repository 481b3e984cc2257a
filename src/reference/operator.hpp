#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "reference/reference.hpp"

namespace wgops::reference {

/// One operator on the CPU. Each function gets a valid request with its `outputs` filled in, and the first
/// two are not called for an empty output.
struct Operator {
  std::string_view id;
  HostTensor (*evaluate)(const Request&, std::span<const HostTensor>) = nullptr;
  /// The output, element by element. It may refer to the inputs.
  Source (*source)(const Request&, std::span<const Source>) = nullptr;
  /// Null if the operator only moves data.
  double (*arithmetic_error)(const Request&) = nullptr;
};

}  // namespace wgops::reference
