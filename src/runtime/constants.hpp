#pragma once

#include <memory>
#include <unordered_map>

#include "core/host_tensor.hpp"
#include "runtime/buffers.hpp"

namespace wgops::runtime {

struct Context;

/// The buffers of plans' constants. Each lives as long as its host tensor, so a model's weights are uploaded
/// once whatever its plans.
class Constants {
 public:
  std::shared_ptr<Buffer> buffer_of(Context& context, const std::shared_ptr<const HostTensor>& tensor);
  void drop_expired();

 private:
  struct Entry {
    std::weak_ptr<const HostTensor> tensor;
    std::shared_ptr<Buffer> buffer;
  };

  std::unordered_map<const HostTensor*, Entry> entries_;
  std::size_t kept_last_time_ = 0;
};

}  // namespace wgops::runtime
