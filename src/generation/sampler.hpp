#pragma once

#include <wgops/generator.hpp>

namespace wgops::generation {

/// Picks a token on the GPU, so that only its id comes back.
class Sampler {
 public:
  explicit Sampler(Tensor logits);

  /// One int64. The same seed gives the same pick at the same position.
  const Tensor& pick(const Sampling& sampling, std::int64_t position);

 private:
  Tensor logits_;
  Tensor numbers_;  ///< the temperature, top_p, and a draw from 0 up to 1
  std::uint64_t own_seed_;
  std::int64_t candidates_ = -1;  ///< that `call_` was made for
  std::optional<Prepared> call_;
};

}  // namespace wgops::generation
