#pragma once

#include <wgops/device.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "cases/case.hpp"
#include "harness/noise.hpp"
#include "runtime/hooks.hpp"

namespace wgops::harness {

struct Timing {
  double microseconds = 0;  ///< a call: the median over the batches
  double spread = 0;        ///< the batches' interquartile range, over the median
};

/// `batches` holds a time a call for each batch.
Timing summarise(std::vector<double> batches);
/// Whether two times differ by more than their noise.
bool differ(const Timing& a, const Timing& b);

/// Sets of operands full of random data, enough of them that no cache holds one until its next turn. Each
/// operand's sets share a buffer, so that WebGPU puts a barrier between calls: they would overlap otherwise.
class Rotation {
 public:
  struct Set {
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
  };

  Rotation(const Device& device, std::span<const TensorSpec> inputs, std::span<const TensorSpec> outputs,
           Noise& noise);

  const std::vector<Set>& sets() const { return sets_; }
  /// A call for each set. Inputs that take no noise get the case's own contents.
  std::vector<Prepared> prepare(const cases::Case& test, const runtime::Callee& callee,
                                const KernelChoice& kernel, runtime::Shaders shaders) const;

 private:
  Device device_;
  std::vector<Set> sets_;
};

/// The least time that the device needs for a case: the larger of the two.
struct Limit {
  Timing copy;
  double arithmetic = 0;  ///< microseconds for its FLOPs at the device's peak, and for an empty dispatch

  double microseconds() const { return std::max(copy.microseconds, arithmetic); }
};

/// Times calls by the GPU's own clock.
class Timer {
 public:
  explicit Timer(Device device) : device_(std::move(device)) {}

  /// `calls` come from one Rotation.
  Timing time(std::span<const Prepared> calls);
  /// The device's best plain copy that moves `bytes`, half of them read and half written.
  Timing time_copy(std::uint64_t bytes);
  Limit limit(std::uint64_t bytes, double flops);
  /// The same from one long copy, where timing one of each size would take too long.
  double estimate_limit(std::uint64_t bytes, double flops);
  /// Each dispatch of the call, among the others.
  std::vector<double> time_dispatches(const Prepared& call);

  Noise& noise() { return noise_; }

 private:
  Timing time_copy_of(std::uint64_t length);
  void raise_clocks();

  struct Peak {
    double flops_per_microsecond = 0;
    double empty_dispatch = 0;  ///< microseconds
  };
  /// Measured at its first use.
  const Peak& peak();
  /// In FLOPs a microsecond.
  double time_multiply_adds();

  Device device_;
  Noise noise_;
  std::map<std::uint64_t, Timing> copies_;  ///< by length
  std::optional<Peak> peak_;
  std::vector<Prepared> multiply_adds_;
  std::vector<Prepared> probe_;
  double fastest_probe_ = std::numeric_limits<double>::infinity();
};

}  // namespace wgops::harness
