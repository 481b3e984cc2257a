#pragma once

#include <wgops/device.hpp>

#include <cstddef>
#include <map>
#include <utility>

#include "cases/fill.hpp"

namespace wgops::harness {

/// Fills tensors with `noise_fill` at the GPU's speed, by copying from a block that is uploaded once.
class Noise {
 public:
  /// Also overwrites the rest of the tensor's last word.
  void fill(const Tensor& tensor, std::size_t operand);

 private:
  std::map<std::pair<DType, std::size_t>, Tensor> blocks_;
};

}  // namespace wgops::harness
