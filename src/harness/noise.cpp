#include "harness/noise.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "core/shape.hpp"
#include "runtime/hooks.hpp"

namespace wgops::harness {
namespace {

std::int64_t period_of(std::size_t operand) {
  constexpr std::array<std::int64_t, 4> kPrimes{250007, 240007, 230003, 220009};
  return kPrimes[operand % kPrimes.size()];
}

/// About 4 MB. It holds whole periods and whole words, so that copies of it can lie end to end.
Tensor upload_block(const Device& device, DType dtype, std::size_t operand) {
  const TensorSpec spec{dtype, {period_of(operand) * static_cast<std::int64_t>(16 / dtype_size(dtype))}};
  return device.upload(cases::make_tensor(spec, noise_fill(dtype, operand)).data, spec);
}

}  // namespace

cases::Fill noise_fill(DType dtype, std::size_t operand) {
  static std::mutex mutex;
  static std::map<std::pair<DType, std::size_t>, cases::Fill> made;
  const std::scoped_lock lock(mutex);
  const std::pair key{dtype, operand};
  if (!made.contains(key)) {
    made[key] =
        cases::listed(cases::make_tensor({dtype, {period_of(operand)}}, cases::fill::Varied{operand + 1}));
  }
  return made[key];
}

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
