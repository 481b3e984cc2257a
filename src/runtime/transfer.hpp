#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/context.hpp"

/// Bytes between the host and a buffer, in bounded chunks. The caller holds the context's mutex.
namespace wgops::runtime {

/// Bytes that are not in our memory: in a browser, a part of a download.
class RemoteBytes {
 public:
  RemoteBytes() = default;
  RemoteBytes(const RemoteBytes&) = delete;
  RemoteBytes& operator=(const RemoteBytes&) = delete;
  virtual ~RemoteBytes() = default;

  /// A queue write to the buffer's start, padded to a whole word.
  virtual void write(WGPUBuffer buffer, std::uint64_t size) const = 0;
};

/// `offset` is a multiple of 4.
struct ReadRange {
  std::uint64_t offset = 0;
  std::span<std::byte> into;
};

std::uint64_t chunk_bytes(const Context& context);

/// After every command so far. Offset and size are multiples of 4.
void write_words(Context& context, const Buffer& buffer, std::uint64_t offset,
                 std::span<const std::byte> bytes);

/// As `write_words`, with zeros after the bytes to the end of their last word.
void write_padded(Context& context, const Buffer& buffer, std::uint64_t offset,
                  std::span<const std::byte> bytes);

/// After every command so far, to the start of a buffer of its own.
void write_tensor(Context& context, const Buffer& buffer, const HostTensor& tensor);
/// Takes the mutex.
Tensor upload(const Device& device, const HostTensor& tensor);

/// After every command so far. The buffer holds each range's end rounded up to 4.
void read_ranges(Context& context, const Buffer& buffer, std::span<const ReadRange> ranges);

}  // namespace wgops::runtime
