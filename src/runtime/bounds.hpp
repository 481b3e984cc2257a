#pragma once

#include <cstddef>
#include <cstdint>

/// Everything that a Device holds on to has a bound here.
namespace wgops::runtime {

inline constexpr std::size_t kMiB = std::size_t{1} << 20;

inline constexpr std::size_t kMaxPipelines = 256;
inline constexpr std::size_t kMaxPrograms = 512;
inline constexpr std::size_t kMaxBindings = 1024;
/// For each cache.
inline constexpr std::size_t kMaxCacheBytes = 64 * kMiB;

/// NVIDIA's driver allocates no more at once, whatever buffer limit it reports. Larger tensors take several.
inline constexpr std::uint64_t kSegmentBytes = (std::uint64_t{4096} - 2) * kMiB;

inline constexpr std::size_t kMaxPooledBuffers = 256;
inline constexpr std::uint64_t kMaxPooledBytes = 512 * kMiB;

/// What a temporary of a model may hold beyond its largest use.
inline constexpr std::uint64_t kMaxSpareBytes = 16 * kMiB;

inline constexpr std::size_t kMaxBatchCommands = 256;
/// An idle GPU gets so many of a long call's dispatches at once, and runs them while the host records more.
/// Each later part is twice as long, since every submission leaves the GPU idle for a moment.
inline constexpr std::size_t kFirstCallCommands = 12;
/// No submission has more of one call's dispatches.
inline constexpr std::size_t kMaxCallCommands = 4096;
/// The host waits once it is this many batches ahead of the GPU,
inline constexpr std::size_t kMaxBatchesInFlight = 64;
/// or once unfinished batches alone keep this much memory alive.
inline constexpr std::uint64_t kMaxRetiredBytes = 256 * kMiB;

/// Uploads and downloads pass through staging buffers of at most this size.
inline constexpr std::uint64_t kTransferChunkBytes = 32 * kMiB;

}  // namespace wgops::runtime
