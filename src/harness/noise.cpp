#include "harness/noise.hpp"

#include <algorithm>

#include "core/shape.hpp"
#include "runtime/hooks.hpp"

namespace wgops::harness {
namespace {

/// About 4 MB. It holds whole periods and whole words, so that copies of it can lie end to end.
Tensor upload_block(const Device& device, DType dtype, std::size_t operand) {
  const TensorSpec spec{dtype,
                        {cases::noise_period(operand) * static_cast<std::int64_t>(16 / dtype_size(dtype))}};
  return device.upload(cases::make_tensor(spec, cases::noise_fill(dtype, operand)).data, spec);
}

}  // namespace

void Noise::fill(const Tensor& tensor, std::size_t operand) {
  const std::pair key{tensor.dtype(), operand};
  if (!blocks_.contains(key)) blocks_.emplace(key, upload_block(tensor.device(), tensor.dtype(), operand));
  const Tensor& block = blocks_.at(key);
  const std::uint64_t step = block.spec().bytes();
  const std::uint64_t bytes = round_up(tensor.spec().bytes(), 4);
  for (std::uint64_t at = 0; at < bytes; at += step) {
    runtime::copy_bytes(block, 0, tensor, at, std::min(step, bytes - at));
  }
}

}  // namespace wgops::harness
