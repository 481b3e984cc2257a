#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/context.hpp"

/// Bytes between the host and a buffer, in bounded chunks. The caller holds the context's mutex.
namespace wgops::runtime {

/// `offset` is a multiple of 4.
struct ReadRange {
  std::uint64_t offset = 0;
  std::span<std::byte> into;
};

/// After every command so far. Offset and size are multiples of 4.
void write_words(Context& context, const Buffer& buffer, std::uint64_t offset,
                 std::span<const std::byte> bytes);

/// After every command so far. The buffer holds each range's end rounded up to 4.
void read_ranges(Context& context, const Buffer& buffer, std::span<const ReadRange> ranges);

}  // namespace wgops::runtime
