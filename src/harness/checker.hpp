#pragma once

#include <wgops/device.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/noise.hpp"
#include "harness/workload.hpp"

namespace wgops::harness {

/// How a case's operands lie in their buffers.
struct Layout {
  /// Absent: inputs are tensors of the device's own. Given: every operand is a view at this offset, and an
  /// input's buffer ends with its last word.
  std::optional<std::uint64_t> offset = {};
  /// False: so does an output's, which then has no guard bytes but the rest of that word.
  bool trailing_guard = true;
};

/// A case's operands on a device, and the check of what a kernel does to them.
class Checker {
 public:
  Checker(const Device& device, const Request& request, const Workload& workload, Noise& noise,
          const Layout& layout = {});

  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }

  /// Poisons the outputs and surrounds them with guard bytes, calls `run`, and returns what is wrong.
  std::optional<std::string> check(std::span<const Expected> expected,
                                   const std::function<void()>& run) const;
  /// The worst `cases::relative_error` of the outputs as they are.
  double error(std::span<const Expected> expected) const;

 private:
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<Tensor> arenas_;  ///< each output's whole buffer
};

}  // namespace wgops::harness
