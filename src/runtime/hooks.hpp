#pragma once

#include <wgops/device.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/plan.hpp"
#include "runtime/call.hpp"

/// What the harness and the tests need beyond the public API.
namespace wgops::runtime {

const kernels::Plan& plan_of(const Prepared& call);
/// The entries that `Device::load_tuning` has applied.
kernels::Tuning tuning_of(const Device& device);
/// Replaces them.
void set_tuning(const Device& device, kernels::Tuning tuning);

/// The device's limits and the tensors' placements.
kernels::Target target_for(const Device& device, const std::vector<Tensor>& inputs,
                           const std::vector<Tensor>& outputs);
/// Binds a plan that was made for `target_for` of the same tensors.
Prepared prepare_plan(const Device& device, kernels::Plan plan, const std::vector<Tensor>& inputs,
                      const std::vector<Tensor>& outputs);

/// Makes small tensors lie in several buffers, as huge ones do. For a device that is not yet in use.
void set_segment_bytes(const Device& device, std::uint64_t bytes);

/// A uint8 tensor that fills its buffer exactly, as a caller's might. `bytes` is a multiple of 4.
Tensor allocate_unpadded(const Device& device, std::uint64_t bytes);
/// An unpadded view that starts `offset` bytes into `tensor`, a multiple of 4.
Tensor slice(const Tensor& tensor, const TensorSpec& spec, std::uint64_t offset);
/// Copies between two buffers, in the batch. Offsets count from each tensor's start; all are multiples of 4.
void copy_bytes(const Tensor& from, std::uint64_t from_offset, const Tensor& to, std::uint64_t to_offset,
                std::uint64_t bytes);

struct ByteRange {
  std::uint64_t offset = 0;  ///< from the tensor's start, a multiple of 4
  std::uint64_t size = 0;
};

/// Fills `bytes` with the ranges, one after the other.
void read_scattered(const Tensor& tensor, std::span<const ByteRange> ranges, std::span<std::byte> bytes);

/// The GPU's microseconds for each of `batches` compute passes. A pass runs `calls_per_batch` calls, taken
/// from `calls` in rotation. Throws Unsupported on a device with no timestamp queries.
std::vector<double> time_batches(std::span<const Prepared> calls, std::size_t calls_per_batch,
                                 std::size_t batches);

/// The GPU's microseconds for each dispatch of one run, each in a compute pass of its own.
std::vector<double> time_dispatches(const Prepared& call);

/// Frees the pooled buffers, and starts `Statistics::peak_bytes` anew.
void reset_peak(const Device& device);

struct Statistics {
  std::uint64_t compiled_pipelines = 0;  ///< since the device was opened
  std::uint64_t submissions = 0;         ///< likewise
  std::size_t cached_pipelines = 0;
  std::size_t cached_programs = 0;
  std::size_t cached_bindings = 0;
  std::size_t pooled_buffers = 0;
  std::uint64_t pooled_bytes = 0;
  std::uint64_t peak_bytes = 0;  ///< the most that the device's buffers have held at once
};

Statistics statistics(const Device& device);

}  // namespace wgops::runtime
