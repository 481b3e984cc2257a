#include "runtime/transfer.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/shape.hpp"
#include "runtime/bounds.hpp"

namespace wgops::runtime {

std::uint64_t chunk_bytes(const Context& context) {
  return std::bit_floor(std::min(kTransferChunkBytes, context.gpu->limits().max_buffer_bytes));
}

void write_words(Context& context, const Buffer& buffer, std::uint64_t offset,
                 std::span<const std::byte> bytes) {
  if (context.batch.holds(buffer.last_batch)) context.batch.submit();
  const std::uint64_t chunk = chunk_bytes(context);
  for (std::uint64_t at = 0; at < bytes.size();) {
    const Stretch to = buffer.at(offset + at);
    const auto length = std::min<std::uint64_t>({chunk, to.size, bytes.size() - at});
    context.batch.write(to.handle, to.offset, bytes.subspan(at, length));
    at += length;
  }
}

void write_padded(Context& context, const Buffer& buffer, std::uint64_t offset,
                  std::span<const std::byte> bytes) {
  const std::size_t whole = round_down(bytes.size(), 4);
  std::array<std::byte, 4> last_word{};
  std::ranges::copy(bytes.subspan(whole), last_word.begin());
  write_words(context, buffer, offset, bytes.first(whole));
  if (whole < bytes.size()) write_words(context, buffer, offset + whole, last_word);
}

void write_tensor(Context& context, const Buffer& buffer, const HostTensor& tensor) {
  if (tensor.remote) {
    if (context.batch.holds(buffer.last_batch)) context.batch.submit();
    context.batch.make_room();
    tensor.remote->write(buffer.handle.get(), tensor.spec.bytes());
    context.batch.retire(tensor.spec.bytes());
    return;
  }
  write_padded(context, buffer, 0, tensor.data);
}

Tensor upload(const Device& device, const HostTensor& tensor) {
  const std::shared_ptr<Context>& context = Access::context(device);
  const std::scoped_lock lock(context->mutex);
  Tensor uploaded = allocate_tensor(context, tensor.spec, Writer::queue);
  write_tensor(*context, *Access::state(uploaded).buffer, tensor);
  return uploaded;
}

}  // namespace wgops::runtime
