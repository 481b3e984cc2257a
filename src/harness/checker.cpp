#include "harness/checker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/dtype.hpp"
#include "core/shape.hpp"
#include "runtime/hooks.hpp"

namespace wgops::harness {
namespace {

/// Also a binding offset on every device, so that by default an output is as aligned as one of our own.
constexpr std::uint64_t kGuardBytes = 256;
constexpr std::uint64_t kChunkBytes = 16 << 20;

/// Varies with the position, so that a guard cannot be overwritten with another part of itself.
std::byte guard_byte(std::uint64_t position) { return static_cast<std::byte>(0xA5 + 37 * position); }

void write_at(const Tensor& arena, std::uint64_t offset, std::span<const std::byte> bytes) {
  runtime::slice(arena, {DType::uint8, {std::ssize(bytes)}}, offset).write(bytes);
}

/// Pads with guard bytes to a whole word, because writing part of one would rely on a kernel.
void write_padded(const Tensor& arena, std::uint64_t offset, std::vector<std::byte>& bytes) {
  while (bytes.size() % 4 != 0) bytes.push_back(guard_byte(offset + bytes.size()));
  write_at(arena, offset, bytes);
}

/// The words before the output, and those from its last partial word on.
std::array<runtime::ByteRange, 2> guard_ranges(const Tensor& arena, const Tensor& output) {
  const std::uint64_t before = std::min(output.offset(), kGuardBytes);
  const std::uint64_t after = round_down(output.offset() + output.spec().bytes(), 4);
  return {{{output.offset() - before, before}, {after, arena.spec().bytes() - after}}};
}

/// XOR with this changes every byte of an element, and moves its value further than any tolerance: a float
/// changes sign and crosses 2, an integer moves by a quarter of its range or more.
std::uint64_t poison_mask(DType dtype) {
  const std::size_t size = dtype_size(dtype);
  std::uint64_t mask = ~std::uint64_t{0};
  for (std::size_t end = size; end <= 8 && !is_float(dtype); end += size)
    mask ^= std::uint64_t{1} << (8 * end - 2);
  return mask;
}

void poison(const Tensor& arena, const Tensor& output, const Expected& expected) {
  std::vector<std::byte> bytes;
  for (const runtime::ByteRange& range : guard_ranges(arena, output)) {
    bytes.resize(range.size);
    for (std::uint64_t i = 0; i < range.size; ++i) bytes[i] = guard_byte(range.offset + i);
    write_at(arena, range.offset, bytes);
  }
  const std::size_t size = dtype_size(output.dtype());
  const std::uint64_t mask = poison_mask(output.dtype());
  const std::byte* values = expected.values.data.data();
  for (const Run& run : expected.runs) {
    for (std::uint64_t at = 0; at < run.count * size; at += kChunkBytes) {
      const std::uint64_t length = std::min(kChunkBytes, run.count * size - at);
      bytes.resize(round_up(length, 8));
      std::memcpy(bytes.data(), values, length);
      for (std::uint64_t i = 0; i < length; i += 8) {
        std::uint64_t word = 0;
        std::memcpy(&word, &bytes[i], 8);
        word ^= mask;
        std::memcpy(&bytes[i], &word, 8);
      }
      bytes.resize(length);
      write_padded(arena, output.offset() + run.first * size + at, bytes);
      values += length;
    }
  }
}

std::optional<std::string> check_guards(const Tensor& arena, const Tensor& output) {
  const auto ranges = guard_ranges(arena, output);
  std::vector<std::byte> bytes(ranges[0].size + ranges[1].size);
  runtime::read_scattered(arena, ranges, bytes);
  const std::uint64_t start = output.offset();
  const std::uint64_t end = start + output.spec().bytes();
  std::vector<std::uint64_t> changed;
  auto byte = bytes.begin();
  for (const runtime::ByteRange& range : ranges) {
    for (std::uint64_t at = range.offset; at < range.offset + range.size; ++at, ++byte) {
      if ((at < start || at >= end) && *byte != guard_byte(at)) changed.push_back(at);
    }
  }
  if (changed.empty()) return std::nullopt;
  const std::uint64_t first = changed.front();
  return fmt::format("{} guard bytes were overwritten; the first is byte {} {} the output", changed.size(),
                     first < start ? start - first : first - end + 1, first < start ? "before" : "after");
}

HostTensor read_runs(const Tensor& output, const Expected& expected) {
  const std::size_t size = dtype_size(output.dtype());
  std::vector<runtime::ByteRange> ranges;
  ranges.reserve(expected.runs.size());
  for (const Run& run : expected.runs) ranges.push_back({run.first * size, run.count * size});
  HostTensor got(expected.values.spec);
  runtime::read_scattered(output, ranges, got.data);
  return got;
}

/// A 4-bit output is poisoned and read as its bytes.
Tensor as_stored(const Tensor& output) { return runtime::slice(output, stored_spec(output.spec()), 0); }

std::optional<std::string> check_values(const Tensor& output, const Expected& expected) {
  HostTensor got = read_runs(as_stored(output), expected);
  std::optional<cases::Mismatch> mismatch;
  if (is_four_bit(output.dtype())) {
    HostTensor wanted = expected.values;
    got.spec = wanted.spec = output.spec();
    mismatch = cases::compare(got, wanted, expected.tolerance);
  } else {
    mismatch = got.spec == output.spec() ? cases::compare(got, expected.values, expected.tolerance)
                                         : cases::compare_sample(got, expected.values, expected.tolerance,
                                                                 indices_of(expected.runs), output.shape());
  }
  if (!mismatch) return std::nullopt;
  return cases::to_string(*mismatch);
}

/// A buffer that holds `offset` bytes, the tensor, and `after` more past its last word.
Tensor allocate_arena(const Device& device, const TensorSpec& spec, std::uint64_t offset,
                      std::uint64_t after) {
  return runtime::allocate_unpadded(device,
                                    std::max<std::uint64_t>(offset + round_up(spec.bytes(), 4) + after, 4));
}

Tensor place_input(const Device& device, const TensorSpec& spec, const HostTensor* data,
                   std::optional<std::uint64_t> offset) {
  if (!offset) return data != nullptr ? device.upload(data->data, spec) : device.empty(spec);
  const Tensor arena = allocate_arena(device, spec, *offset, 0);
  if (data != nullptr) {
    const std::span<const std::byte> whole = std::span(data->data).first(round_down(data->data.size(), 4));
    std::vector<std::byte> tail(data->data.begin() + std::ssize(whole), data->data.end());
    write_at(arena, *offset, whole);
    write_padded(arena, *offset + whole.size(), tail);
  }
  return runtime::slice(arena, spec, *offset);
}

}  // namespace

Checker::Checker(const Device& device, const Request& request, const Workload& workload, Noise& noise,
                 const Layout& layout) {
  for (std::size_t i = 0; i < request.inputs.size(); ++i) {
    const HostTensor* data =
        workload.sampled && workload.inputs[i].data.empty() ? nullptr : &workload.inputs[i];
    inputs_.push_back(place_input(device, request.inputs[i], data, layout.offset));
    if (data == nullptr) noise.fill(inputs_.back(), i);
  }
  const std::uint64_t largest = round_down(device.info().limits.max_buffer_bytes, 16);
  for (const TensorSpec& spec : request.outputs) {
    // An output that all but fills the largest buffer must still run, so its guards shrink.
    const std::uint64_t spare = largest - std::min(largest, round_up(spec.bytes(), 4));
    const std::uint64_t offset = layout.offset.value_or(spare >= 2 * kGuardBytes ? kGuardBytes : 0);
    const std::uint64_t after =
        layout.trailing_guard ? std::min(kGuardBytes, spare - std::min(spare, offset)) : 0;
    arenas_.push_back(allocate_arena(device, spec, offset, after));
    outputs_.push_back(runtime::slice(arenas_.back(), spec, offset));
  }
}

std::optional<std::string> Checker::check(std::span<const Expected> expected,
                                          const std::function<void()>& run) const {
  for (std::size_t i = 0; i < outputs_.size(); ++i) poison(arenas_[i], as_stored(outputs_[i]), expected[i]);
  run();
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    std::optional<std::string> fault = check_values(outputs_[i], expected[i]);
    if (const std::optional<std::string> overrun = check_guards(arenas_[i], outputs_[i])) {
      fault = fault ? fmt::format("{}; {}", *fault, *overrun) : overrun;
    }
    if (fault) return outputs_.size() == 1 ? fault : fmt::format("output {}: {}", i, *fault);
  }
  return std::nullopt;
}

double Checker::error(std::span<const Expected> expected) const {
  double worst = 0;
  for (std::size_t i = 0; i < outputs_.size(); ++i)
    worst = std::max(
        worst, cases::relative_error(read_runs(as_stored(outputs_[i]), expected[i]), expected[i].values));
  return worst;
}

}  // namespace wgops::harness
