#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "runtime/gpu.hpp"

namespace wgops::runtime {

/// The commands that are not submitted yet, and the pace at which they are.
class Batch {
 public:
  explicit Batch(const Gpu& gpu) : gpu_(gpu) {}

  /// Rises with each submission.
  std::uint64_t number() const { return number_; }
  /// Whether commands that were recorded under `number` have yet to be submitted.
  bool holds(std::uint64_t number) const { return encoder_ && number == number_; }
  /// False only if commands that were recorded under `number` have finished.
  bool may_be_running(std::uint64_t number) const { return number + in_flight_.size() >= number_; }

  /// Whether everything submitted is known to have finished.
  bool is_idle() const { return *finished_ == in_flight_.size(); }

  /// The shared compute pass, for so many dispatches. May submit earlier commands.
  WGPUComputePassEncoder pass(std::size_t dispatches);
  /// The encoder with no pass open, for one command. May submit earlier commands.
  WGPUCommandEncoder encoder();
  /// A queue write, which runs before every command of this batch. Offset and size are multiples of 4.
  void write(WGPUBuffer buffer, std::uint64_t offset, std::span<const std::byte> bytes);

  /// Notes that the latest command uses a buffer that someone else could destroy before it is submitted.
  void watch(WGPUBuffer buffer);

  /// Notes memory that nothing but earlier commands keeps alive.
  void retire(std::uint64_t bytes) { retired_ += bytes; }
  /// Waits, if it must, until retired memory is within its bound. Call it before taking more.
  void make_room();

  /// If this throws, the commands are gone and results would be missing, so the device has failed for good.
  void submit();
  /// Submits, and waits for everything.
  void wait();

 private:
  void open();
  void end_pass();
  Owned<WGPUCommandBuffer> finish();
  void probe_watched();
  void throttle();

  const Gpu& gpu_;
  Owned<WGPUCommandEncoder> encoder_;
  Owned<WGPUComputePassEncoder> pass_;
  std::vector<Owned<WGPUBuffer>> watched_;
  std::size_t commands_ = 0;
  bool has_writes_ = false;
  std::uint64_t retired_ = 0;
  std::uint64_t number_ = 1;

  std::deque<std::uint64_t> in_flight_;  ///< the retired bytes of each unfinished batch, oldest first
  /// How many of those have finished since we last looked. Callbacks share it and may outlive us.
  std::shared_ptr<std::atomic<std::size_t>> finished_ = std::make_shared<std::atomic<std::size_t>>(0);
};

}  // namespace wgops::runtime
