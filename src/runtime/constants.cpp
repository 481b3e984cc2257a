#include "runtime/constants.hpp"

#include "runtime/transfer.hpp"

namespace wgops::runtime {

std::shared_ptr<Buffer> Constants::buffer_of(Context& context,
                                             const std::shared_ptr<const HostTensor>& tensor) {
  if (const auto found = entries_.find(tensor.get()); found != entries_.end() &&
                                                      !found->second.tensor.expired() &&
                                                      context.buffers.trusts(*found->second.buffer))
    return found->second.buffer;
  if (entries_.size() > 2 * kept_last_time_) drop_expired();
  std::shared_ptr<Buffer> buffer = context.buffers.allocate(tensor->spec.bytes(), Writer::queue);
  write_tensor(context, *buffer, *tensor);
  entries_[tensor.get()] = {tensor, buffer};
  return buffer;
}

void Constants::drop_expired() {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.tensor.expired(); });
  kept_last_time_ = entries_.size();
}

}  // namespace wgops::runtime
