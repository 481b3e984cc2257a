#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "runtime/batch.hpp"
#include "runtime/bounds.hpp"
#include "runtime/gpu.hpp"

namespace wgops::runtime {

/// A place in a WGPUBuffer, and the bytes from there to its end.
struct Stretch {
  WGPUBuffer handle = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// The one record of a WGPUBuffer, which every tensor in it shares, or of several that act as one.
struct Buffer {
  Owned<WGPUBuffer> handle;
  std::vector<Owned<WGPUBuffer>> later_segments = {};
  std::uint64_t segment_bytes = 0;  ///< 0 if `handle` is all of it
  std::uint64_t size = 0;
  WGPUBufferUsage usage = 0;
  std::uint64_t id = 0;          ///< never used again, unlike the handle's address
  std::uint64_t last_batch = 0;  ///< the last `Batch::number` that used it
  bool reusable = false;         ///< false once commands that we cannot see may use it
  bool foreign = false;          ///< the caller made it

  Stretch at(std::uint64_t offset) const;

  /// Call it after each command that uses the buffer.
  void note_use(Batch& batch) {
    last_batch = batch.number();
    if (foreign) batch.watch(handle.get());
  }
};

/// What will fill a new buffer first.
enum class Writer { commands, queue };

/// Hands out buffers, and pools those that come back.
class Buffers {
 public:
  /// `mutex` guards this object: buffers come back from any thread. `on_release` is told of each buffer that
  /// goes for good, so that nothing else keeps it alive.
  Buffers(const Gpu& gpu, Batch& batch, std::recursive_mutex& mutex,
          std::function<void(const Buffer&)> on_release);

  /// The size of the buffer that `allocate` gives for `bytes`. Throws Unsupported past the device's largest.
  std::uint64_t capacity_for(std::uint64_t bytes) const;
  std::shared_ptr<Buffer> allocate(std::uint64_t bytes, Writer writer = Writer::commands);
  /// A buffer of exactly `bytes`, which is not pooled.
  std::shared_ptr<Buffer> allocate_exact(std::uint64_t bytes);

  /// The record of a caller's buffer, or of ours that was exposed.
  std::shared_ptr<Buffer> adopt(WGPUBuffer handle);
  /// Notes that the caller may hold the buffer from now on.
  void expose(const std::shared_ptr<Buffer>& buffer);

  /// Larger buffers are made of segments of this size.
  std::uint64_t segment_bytes() const { return segment_bytes_; }
  void set_segment_bytes(std::uint64_t bytes) { segment_bytes_ = bytes; }

  /// The most that our buffers, pooled ones included, have held at once since `reset_peak`.
  std::uint64_t peak_bytes() const { return peak_bytes_; }
  std::uint64_t held_bytes() const { return held_bytes_; }
  void empty_pool();
  /// Empties the pool first.
  void reset_peak();

  /// A browser tells of a failed allocation only later. From now on no buffer so far is used anew.
  void distrust();
  bool trusts(const Buffer& buffer) const { return buffer.id > last_distrusted_id_; }

  std::size_t pooled_buffers() const { return pool_.size(); }
  std::uint64_t pooled_bytes() const { return pooled_bytes_; }

 private:
  std::unique_ptr<Buffer> create(std::uint64_t size);
  std::shared_ptr<Buffer> lend(std::unique_ptr<Buffer> buffer);
  void take_back(std::unique_ptr<Buffer> buffer);
  void release_oldest();
  void release(std::unique_ptr<Buffer> buffer);

  const Gpu& gpu_;
  Batch& batch_;
  std::recursive_mutex& mutex_;
  std::function<void(const Buffer&)> on_release_;
  std::vector<std::unique_ptr<Buffer>> pool_;  ///< the oldest first
  std::uint64_t pooled_bytes_ = 0;
  std::unordered_map<WGPUBuffer, std::weak_ptr<Buffer>> exposed_;
  std::uint64_t held_bytes_ = 0;
  std::uint64_t peak_bytes_ = 0;
  std::uint64_t last_id_ = 0;
  std::uint64_t last_distrusted_id_ = 0;
  std::uint64_t segment_bytes_ = kSegmentBytes;
};

}  // namespace wgops::runtime
