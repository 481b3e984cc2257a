#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

namespace wgops::harness {

/// Seeded draws that are the same on every platform, which the standard distributions are not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  /// Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  /// In [0, 1).
  double fraction() { return std::ldexp(static_cast<double>(engine_() >> 11), -53); }
  bool chance(double probability) { return fraction() < probability; }
  /// Each octave between the ends is as likely as the next.
  double log_uniform(double low, double high) { return low * std::pow(high / low, fraction()); }

  template <class T>
  T pick(std::initializer_list<T> options) {
    return std::data(options)[between(0, std::ssize(options) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace wgops::harness
