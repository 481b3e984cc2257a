#include <wgops/device.hpp>

#include <utility>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "runtime/context.hpp"
#include "runtime/transfer.hpp"

namespace wgops {
namespace {

void check_size(std::string_view verb, const TensorSpec& spec, std::size_t bytes) {
  if (bytes != spec.bytes())
    fail("{}: got {} bytes, but {} holds {}", verb, bytes, to_string(spec), spec.bytes());
}

/// A copy by a kernel, which unlike WebGPU's own can follow strides and write part of a word.
Tensor copy_elements(const Tensor& from, std::vector<Tensor> into = {}) {
  const Attributes once{{"repeats", Ints(from.shape().size(), 1)}};
  return from.device().call("Tile", {from}, once, {.outputs = std::move(into)}).front();
}

}  // namespace

Tensor::Tensor(std::shared_ptr<runtime::TensorState> state) : state_(std::move(state)) {}

const TensorSpec& Tensor::spec() const { return state_->spec; }

Device Tensor::device() const { return runtime::Access::device(state_->context); }

WGPUBuffer Tensor::buffer() const {
  if (const std::uint64_t segment = state_->buffer->segment_bytes; segment > 0) {
    fail<Unsupported>("buffer: {} is larger than {} bytes, so it lies in several", to_string(spec()),
                      segment);
  }
  const std::scoped_lock lock(state_->context->mutex);
  state_->context->buffers.expose(state_->buffer);
  return state_->buffer->handle.get();
}

std::uint64_t Tensor::offset() const { return state_->offset; }

void Tensor::write(std::span<const std::byte> bytes) const {
  check_size("write", spec(), bytes.size());
  runtime::Context& context = *state_->context;
  runtime::Buffer& buffer = *state_->buffer;
  if (!state_->strides.empty())
    fail("write: {} is a view with strides, which can only be read", to_string(spec()));
  if ((buffer.usage & WGPUBufferUsage_CopyDst) == 0) {
    fail("write: the buffer's usage is {:#x}, which lacks CopyDst", buffer.usage);
  }
  const std::scoped_lock lock(context.mutex);
  if (state_->padded) return runtime::write_padded(context, buffer, offset(), bytes);
  const std::size_t whole = round_down(bytes.size(), 4);
  const std::span<const std::byte> tail = bytes.subspan(whole);
  runtime::write_words(context, buffer, offset(), bytes.first(whole));
  if (tail.empty()) return;
  const TensorSpec last_bytes{DType::uint8, {std::ssize(tail)}};
  copy_elements(device().upload(tail, last_bytes),
                {runtime::Access::tensor({state_->context, state_->buffer, last_bytes, offset() + whole})});
}

void Tensor::read(std::span<std::byte> bytes) const {
  check_size("read", spec(), bytes.size());
  if (state_->check) state_->check();
  if (!state_->strides.empty() || (state_->buffer->usage & WGPUBufferUsage_CopySrc) == 0) {
    copy_elements(*this).read(bytes);
    return;
  }
  const std::scoped_lock lock(state_->context->mutex);
  state_->context->gpu->health().check();
  const runtime::ReadRange all{offset(), bytes};
  runtime::read_ranges(*state_->context, *state_->buffer, {&all, 1});
}

void Tensor::expect_dtype(DType dtype) const {
  if (dtype != spec().dtype)
    fail("download: asked for {}, but the tensor is {}", dtype_name(dtype), to_string(spec()));
}

}  // namespace wgops
