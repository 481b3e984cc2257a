#pragma once

#include <bit>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace wgops::fuzz {

/// Draws from the fuzzer's bytes, and zeros once they run out.
class Choices {
 public:
  explicit Choices(std::string_view bytes) : rest_(bytes) {}

  std::int64_t below(std::int64_t bound) {
    std::uint64_t value = 0;
    for (std::int64_t left = bound - 1; left > 0 && !rest_.empty(); left >>= 8, rest_.remove_prefix(1)) {
      value = value << 8 | static_cast<unsigned char>(rest_[0]);
    }
    return static_cast<std::int64_t>(value % bound);
  }

  bool one_in(std::int64_t count) { return below(count) == count - 1; }

  template <class List>
  const auto& pick(const List& list) {
    return list[below(std::ssize(list))];
  }

  /// Mostly short, so that high ranks fit the limits.
  std::int64_t extent() {
    if (one_in(64)) return 0;
    return 1 + below(std::int64_t{1} << (one_in(4) ? below(34) : 3));
  }

  float real() {
    if (one_in(8)) return std::bit_cast<float>(static_cast<std::uint32_t>(below(std::int64_t{1} << 32)));
    return static_cast<float>(below(256)) / 60;
  }

 private:
  std::string_view rest_;
};

}  // namespace wgops::fuzz
