#include "runtime/hooks.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "runtime/context.hpp"
#include "runtime/native.hpp"
#include "runtime/transfer.hpp"

namespace wgops::runtime {
namespace {

/// Where a range of the tensor starts in its buffer. A copy out of bounds would fail the whole device.
std::uint64_t locate(const TensorState& tensor, std::uint64_t offset, std::uint64_t bytes) {
  if (offset % 4 != 0 || offset + bytes > round_up(tensor.spec.bytes(), 4)) {
    fail("{} bytes at offset {} are no aligned part of {}", bytes, offset, to_string(tensor.spec));
  }
  return tensor.offset + offset;
}

Owned<WGPUQuerySet> create_timestamps(const Gpu& gpu, std::uint32_t count) {
  if (wgpuDeviceHasFeature(gpu.device(), WGPUFeatureName_TimestampQuery) == 0) {
    fail<Unsupported>("timing needs the feature timestamp-query, which {} lacks", gpu.info().name);
  }
  const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp, .count = count};
  Owned<WGPUQuerySet> queries;
  gpu.checked("create timestamp queries",
              [&] { queries.reset(wgpuDeviceCreateQuerySet(gpu.device(), &descriptor)); });
  return queries;
}

std::vector<std::uint64_t> read_timestamps(Context& context, WGPUQuerySet queries, std::uint32_t count) {
  std::vector<std::uint64_t> ticks(count);
  const ReadRange all{0, std::as_writable_bytes(std::span(ticks))};
  const Buffer resolved{.handle = context.gpu->create_buffer(
                            all.into.size(), WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc),
                        .size = all.into.size()};
  // Some drivers resolve a timestamp before it is written, unless the work has finished.
  context.batch.wait();
  wgpuCommandEncoderResolveQuerySet(context.batch.encoder(), queries, 0, count, resolved.handle.get(), 0);
  read_ranges(context, resolved, {&all, 1});
  return ticks;
}

/// The GPU's microseconds for each of `passes` compute passes, which `record` fills.
std::vector<double> time_passes(Context& context, std::size_t passes,
                                const std::function<void(WGPUComputePassEncoder)>& record) {
  const std::scoped_lock lock(context.mutex);
  const auto count = static_cast<std::uint32_t>(2 * passes);
  const Owned<WGPUQuerySet> queries = create_timestamps(*context.gpu, count);

  // One submission, so that the GPU never waits for the host between the timestamps.
  context.batch.submit();
  WGPUCommandEncoder encoder = context.batch.encoder();
  for (std::uint32_t query = 0; query < count; query += 2) {
    const WGPUComputePassTimestampWrites stamps{queries.get(), query, query + 1};
    const WGPUComputePassDescriptor descriptor{.timestampWrites = &stamps};
    const Owned<WGPUComputePassEncoder> pass(wgpuCommandEncoderBeginComputePass(encoder, &descriptor));
    record(pass.get());
    wgpuComputePassEncoderEnd(pass.get());
  }

  const std::vector<std::uint64_t> ticks = read_timestamps(context, queries.get(), count);
  const double microseconds_per_tick = native::nanoseconds_per_tick(context.gpu->queue()) / 1000;
  std::vector<double> times;
  for (std::uint32_t query = 0; query < count; query += 2) {
    const std::uint64_t elapsed = std::max(ticks[query + 1], ticks[query]) - ticks[query];
    times.push_back(static_cast<double>(elapsed) * microseconds_per_tick);
  }
  return times;
}

}  // namespace

const kernels::Plan& plan_of(const Prepared& call) { return Access::call(call).bound->program->plan; }

kernels::Tuning tuning_of(const Device& device) {
  Context& context = *Access::context(device);
  const std::scoped_lock lock(context.mutex);
  return context.tuning;
}

void set_tuning(const Device& device, kernels::Tuning tuning) {
  Context& context = *Access::context(device);
  const std::scoped_lock lock(context.mutex);
  context.tuning = std::move(tuning);
  context.programs.forget_plans();
}

void set_segment_bytes(const Device& device, std::uint64_t bytes) {
  Access::context(device)->buffers.set_segment_bytes(bytes);
}

Tensor allocate_unpadded(const Device& device, std::uint64_t bytes) {
  const std::shared_ptr<Context>& context = Access::context(device);
  const std::scoped_lock lock(context->mutex);
  return Access::tensor({.context = context,
                         .buffer = context->buffers.allocate_exact(bytes),
                         .spec = {DType::uint8, {static_cast<std::int64_t>(bytes)}}});
}

Tensor slice(const Tensor& tensor, const TensorSpec& spec, std::uint64_t offset) {
  const TensorState& whole = Access::state(tensor);
  return Access::tensor({.context = whole.context,
                         .buffer = whole.buffer,
                         .spec = spec,
                         .offset = locate(whole, offset, spec.bytes())});
}

void copy_bytes(const Tensor& from, std::uint64_t from_offset, const Tensor& to, std::uint64_t to_offset,
                std::uint64_t bytes) {
  const TensorState& source = Access::state(from);
  const TensorState& target = Access::state(to);
  const std::uint64_t source_start = locate(source, from_offset, bytes);
  const std::uint64_t target_start = locate(target, to_offset, bytes);
  Context& context = *source.context;
  const std::scoped_lock lock(context.mutex);
  for (std::uint64_t at = 0; at < bytes;) {
    const Stretch read = source.buffer->at(source_start + at);
    const Stretch written = target.buffer->at(target_start + at);
    const std::uint64_t length = std::min({read.size, written.size, bytes - at});
    wgpuCommandEncoderCopyBufferToBuffer(context.batch.encoder(), read.handle, read.offset, written.handle,
                                         written.offset, length);
    source.buffer->note_use(context.batch);
    target.buffer->note_use(context.batch);
    at += length;
  }
}

void read_scattered(const Tensor& tensor, std::span<const ByteRange> ranges, std::span<std::byte> bytes) {
  const TensorState& state = Access::state(tensor);
  std::vector<ReadRange> reads;
  for (const ByteRange& range : ranges) {
    reads.push_back({locate(state, range.offset, range.size), bytes.first(range.size)});
    bytes = bytes.subspan(range.size);
  }
  const std::scoped_lock lock(state.context->mutex);
  read_ranges(*state.context, *state.buffer, reads);
}

std::vector<double> time_batches(std::span<const Prepared> calls, std::size_t calls_per_batch,
                                 std::size_t batches) {
  std::size_t next = 0;
  return time_passes(*Access::call(calls.front()).context, batches, [&](WGPUComputePassEncoder pass) {
    for (std::size_t i = 0; i < calls_per_batch; ++i)
      Access::call(calls[next++ % calls.size()]).bound->record(pass);
  });
}

std::vector<double> time_dispatches(const Prepared& call) {
  constexpr std::size_t kMaxPasses = 2048;  // WebGPU's query sets hold twice this
  const BoundCall& bound = Access::call(call);
  const std::size_t count = plan_of(call).dispatches.size();
  std::vector<double> times;
  for (std::size_t next = 0; next < count;) {
    const std::vector<double> more =
        time_passes(*bound.context, std::min(count - next, kMaxPasses),
                    [&](WGPUComputePassEncoder pass) { bound.bound->record_dispatch(pass, next++); });
    times.insert(times.end(), more.begin(), more.end());
  }
  return times;
}

void reset_peak(const Device& device) {
  Context& context = *Access::context(device);
  const std::scoped_lock lock(context.mutex);
  context.buffers.reset_peak();
}

Statistics statistics(const Device& device) {
  Context& context = *Access::context(device);
  const std::scoped_lock lock(context.mutex);
  return {
      .compiled_pipelines = context.programs.compiled_pipelines(),
      .submissions = context.batch.number() - 1,
      .cached_pipelines = context.programs.cached_pipelines(),
      .cached_programs = context.programs.cached_programs(),
      .cached_bindings = context.bindings.cached(),
      .pooled_buffers = context.buffers.pooled_buffers(),
      .pooled_bytes = context.buffers.pooled_bytes(),
      .peak_bytes = context.buffers.peak_bytes(),
  };
}

}  // namespace wgops::runtime
