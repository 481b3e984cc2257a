#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "core/resize_spec.hpp"

namespace wgops::kernels {

/// The filter of one axis: for each output, a run of inputs and their weights. Borders are already folded in.
class Taps {
 public:
  Taps(const ResizeSpec& spec, const ResizeAxis& axis);

  std::int64_t first(std::int64_t output) const { return first_[output]; }
  std::span<const float> weights(std::int64_t output) const {
    return std::span(weights_).subspan(starts_[output], starts_[output + 1] - starts_[output]);
  }
  /// The most taps that an output has.
  std::int64_t most() const { return most_; }
  /// Inputs from one output to the next.
  double step() const { return std::abs(step_); }
  /// Whether a result can leave the range of its inputs.
  bool overshoots() const {
    return std::ranges::any_of(weights_, [](float weight) { return weight < 0; });
  }
  bool reversed() const { return step_ < 0; }
  /// About where an output's taps would start if the input had no borders. Any index will do.
  std::int64_t unclamped_first(std::int64_t output) const {
    return static_cast<std::int64_t>(std::floor(origin_ + static_cast<double>(output) * step_));
  }
  /// Outputs outside this range lie outside a crop.
  std::int64_t inside_begin() const { return inside_begin_; }
  std::int64_t inside_end() const { return inside_end_; }
  /// Whether each output is the input of the same index.
  bool is_identity() const;

 private:
  void append(std::int64_t first, std::span<const double> weights);

  std::vector<std::int64_t> first_;
  std::vector<std::uint32_t> starts_{0};
  std::vector<float> weights_;
  std::int64_t most_ = 1;
  double step_ = 1;
  double origin_ = 0;
  std::int64_t inside_begin_ = 0;
  std::int64_t inside_end_ = 0;
};

}  // namespace wgops::kernels
