#include "runtime/constants.hpp"

#include <algorithm>
#include <array>

#include "core/shape.hpp"
#include "runtime/transfer.hpp"

namespace wgops::runtime {

std::shared_ptr<Buffer> Constants::buffer_of(Context& context,
                                             const std::shared_ptr<const HostTensor>& tensor) {
  if (const auto found = entries_.find(tensor.get());
      found != entries_.end() && !found->second.tensor.expired())
    return found->second.buffer;
  if (entries_.size() > 2 * kept_last_time_) drop_expired();
  const std::span<const std::byte> bytes = tensor->data;
  const std::size_t whole = round_down(bytes.size(), 4);
  std::array<std::byte, 4> last_word{};
  std::ranges::copy(bytes.subspan(whole), last_word.begin());
  std::shared_ptr<Buffer> buffer = context.buffers.allocate(bytes.size(), Writer::queue);
  write_words(context, *buffer, 0, bytes.first(whole));
  if (whole < bytes.size()) write_words(context, *buffer, whole, last_word);
  entries_[tensor.get()] = {tensor, buffer};
  return buffer;
}

void Constants::drop_expired() {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.tensor.expired(); });
  kept_last_time_ = entries_.size();
}

}  // namespace wgops::runtime
