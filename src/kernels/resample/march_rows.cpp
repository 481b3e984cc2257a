#include "kernels/resample/march_rows.hpp"

#include <algorithm>
#include <bit>

#include "core/shape.hpp"
#include "kernels/resample/tables.hpp"

namespace wgops::kernels {

RowSchedule::RowSchedule(const ResampleAxis& axis) : axis_(axis), scatters_(axis.tap_count > kHeldTaps) {
  for (std::int64_t output = 0; output < axis.extent; ++output) {
    // With the next output's first row, which an exact hit would otherwise step over.
    const std::int64_t first = axis.reach(output, std::min(output + 1, axis.extent - 1)).first;
    const std::int64_t last = axis.reach(output, output).last;
    for (std::int64_t row = rows_.empty() ? first : std::max(first, rows_.back() + 1); row <= last; ++row) {
      rows_.push_back(row);
      complete_.push_back(output);
    }
    complete_.back() = output + 1;
    const std::size_t oldest =
        std::ranges::lower_bound(rows_, axis.reach(output, output).first) - rows_.begin();
    depth_ = std::max(depth_, scatters_ ? output + 1 - open_before(oldest)
                                        : static_cast<std::int64_t>(rows_.size() - oldest));
  }
}

float RowSchedule::weight(std::int64_t output, std::int64_t row) const {
  if (output >= axis_.extent) return 0;
  const std::span<const float> weights = axis_.taps->weights(axis_.start + output);
  const std::int64_t tap = row - axis_.taps->first(axis_.start + output);
  return tap >= 0 && tap < std::ssize(weights) ? weights[tap] : 0;
}

std::vector<std::uint32_t> RowSchedule::step_table() const {
  const std::int64_t fields = round_up(2 + (scatters_ ? depth_ : 0), 4);
  // An invocation reads a step ahead, so there is one more.
  std::vector<std::uint32_t> words(fields * (rows_.size() + 1));
  for (std::size_t step = 0; step < rows_.size(); ++step) {
    const std::span<std::uint32_t> record = std::span(words).subspan(fields * step, fields);
    record[0] = static_cast<std::uint32_t>(rows_[std::min(step + 1, rows_.size() - 1)] - rows_[0]);
    record[1] = static_cast<std::uint32_t>(complete_[step]);
    for (std::int64_t sum = 0; scatters_ && sum < depth_; ++sum) {
      record[2 + sum] = std::bit_cast<std::uint32_t>(weight(open_before(step) + sum, rows_[step]));
    }
  }
  return words;
}

std::vector<std::uint32_t> RowSchedule::output_table() const {
  std::vector<std::uint32_t> words;
  for (std::int64_t step = 0; !scatters_ && step < std::ssize(rows_); ++step) {
    for (std::int64_t output = open_before(step); output < complete_[step]; ++output) {
      for (std::int64_t held = step + 1 - depth_; held < step + 5 - depth_; ++held) {
        words.push_back(
            std::bit_cast<std::uint32_t>(held >= 0 && held <= step ? weight(output, rows_[held]) : 0.0F));
      }
    }
  }
  return words;
}

std::vector<std::uint32_t> RowSchedule::strip_table(std::int64_t rows) const {
  std::vector<std::uint32_t> words;
  for (std::int64_t output = 0; output < axis_.extent; output += rows) {
    const std::int64_t row = axis_.reach(output, std::min(output + rows, axis_.extent) - 1).first;
    const std::size_t step = std::ranges::lower_bound(rows_, row) - rows_.begin();
    words.insert(words.end(), {static_cast<std::uint32_t>(step), static_cast<std::uint32_t>(row - rows_[0]),
                               static_cast<std::uint32_t>(scatters_ ? open_before(step) : output), 0});
  }
  return words;
}

}  // namespace wgops::kernels
