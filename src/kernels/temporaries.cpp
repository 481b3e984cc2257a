#include "kernels/temporaries.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

namespace wgops::kernels {
namespace {

struct SharedBuffer {
  std::uint64_t bytes = 0;
  std::size_t last_use = 0;
};

/// The buffer that is free at dispatch `now` and nearest in size, or a new one.
std::uint32_t take_buffer(std::vector<SharedBuffer>& buffers, std::size_t now, const SharedBuffer& wanted) {
  const auto misfit = [&](const SharedBuffer& buffer) {
    return std::pair(buffer.last_use >= now,
                     std::max(buffer.bytes, wanted.bytes) - std::min(buffer.bytes, wanted.bytes));
  };
  auto best = std::ranges::min_element(buffers, {}, misfit);
  if (best == buffers.end() || best->last_use >= now) best = buffers.emplace(buffers.end());
  *best = {std::max(best->bytes, wanted.bytes), wanted.last_use};
  return static_cast<std::uint32_t>(best - buffers.begin());
}

}  // namespace

void share_temporaries(Plan& plan) {
  std::vector<std::size_t> last_use(plan.temporaries.size());
  for (std::size_t now = 0; now < plan.dispatches.size(); ++now) {
    for (const Binding& binding : plan.dispatches[now].bindings) {
      if (binding.slot.kind == SlotKind::temporary) last_use[binding.slot.index] = now;
    }
  }

  const auto all_constants = std::exchange(plan.constants, {});
  std::vector<SharedBuffer> buffers;
  std::vector<std::optional<std::uint32_t>> temporaries(last_use.size());
  std::vector<std::optional<std::uint32_t>> constants(all_constants.size());
  for (std::size_t now = 0; now < plan.dispatches.size(); ++now) {
    for (Binding& binding : plan.dispatches[now].bindings) {
      std::uint32_t& index = binding.slot.index;
      if (binding.slot.kind == SlotKind::temporary) {
        if (!temporaries[index])
          temporaries[index] = take_buffer(buffers, now, {plan.temporaries[index], last_use[index]});
        index = *temporaries[index];
      } else if (binding.slot.kind == SlotKind::constant) {
        if (!constants[index]) {
          constants[index] = static_cast<std::uint32_t>(plan.constants.size());
          plan.constants.push_back(all_constants[index]);
        }
        index = *constants[index];
      }
    }
  }

  // The largest first, so that the plans of one model can share buffers by position.
  std::vector<std::uint32_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::uint32_t number) { return buffers[number].bytes; });
  std::vector<std::uint32_t> places(order.size());
  plan.temporaries.clear();
  for (const std::uint32_t number : order) {
    places[number] = static_cast<std::uint32_t>(plan.temporaries.size());
    plan.temporaries.push_back(buffers[number].bytes);
  }
  for (Dispatch& dispatch : plan.dispatches) {
    for (Binding& binding : dispatch.bindings) {
      if (binding.slot.kind == SlotKind::temporary) binding.slot.index = places[binding.slot.index];
    }
  }
}

}  // namespace wgops::kernels
