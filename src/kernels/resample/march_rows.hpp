#pragma once

#include <cstdint>
#include <vector>

#include "kernels/resample/problem.hpp"

namespace wgops::kernels {

/// The way down a filtered axis: each input row that counts is one step, after which some outputs are
/// complete. A short filter keeps the last few rows, and weighs them for each output. A long one, which
/// `scatters`, adds each row to the few outputs that are open, so that its cost does not depend on its
/// length.
class RowSchedule {
 public:
  explicit RowSchedule(const ResampleAxis& axis);

  bool scatters() const { return scatters_; }
  /// The rows or sums that an invocation holds.
  std::int64_t depth() const { return depth_; }

  /// For each step: a quad of the next step's row and the outputs complete; if it scatters, then the weights.
  std::vector<std::uint32_t> step_table() const;
  /// A quad of weights for each output, oldest row first. Empty if it scatters.
  std::vector<std::uint32_t> output_table() const;
  /// For each strip of `rows` outputs, a quad: its first step, that step's row, and the first output left
  /// open.
  std::vector<std::uint32_t> strip_table(std::int64_t rows) const;

 private:
  float weight(std::int64_t output, std::int64_t row) const;
  std::int64_t open_before(std::size_t step) const { return step == 0 ? 0 : complete_[step - 1]; }

  const ResampleAxis& axis_;
  bool scatters_;
  std::int64_t depth_ = 1;
  Ints rows_;
  Ints complete_;
};

}  // namespace wgops::kernels
