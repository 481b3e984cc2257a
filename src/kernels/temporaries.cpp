#include "kernels/temporaries.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

namespace wgops::kernels {
namespace {

/// The first and the last dispatch that bind a temporary.
using Lifetime = std::pair<std::size_t, std::size_t>;
/// The lifetimes that one buffer serves.
using Bookings = std::map<std::size_t, std::size_t>;

bool is_free(const Bookings& bookings, const Lifetime& lifetime) {
  const auto later = bookings.upper_bound(lifetime.second);
  return later == bookings.begin() || std::prev(later)->second < lifetime.first;
}

/// Gives each temporary its buffer, and leaves the buffers' sizes in `sizes`. The largest choose first, so no
/// buffer grows, and the plans of one model can share buffers by position.
std::vector<std::uint32_t> assign_buffers(std::vector<std::uint64_t>& sizes,
                                          const std::vector<std::optional<Lifetime>>& lifetimes) {
  const std::vector<std::uint64_t> wanted = std::exchange(sizes, {});
  std::vector<std::size_t> order(wanted.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t number) { return wanted[number]; });
  std::vector<Bookings> buffers;
  std::vector<std::uint32_t> places(wanted.size());
  for (const std::size_t number : order) {
    const std::optional<Lifetime>& lifetime = lifetimes[number];
    if (!lifetime) continue;
    auto buffer = std::ranges::find_if(buffers, [&](const Bookings& own) { return is_free(own, *lifetime); });
    if (buffer == buffers.end()) {
      buffer = buffers.emplace(buffers.end());
      sizes.push_back(wanted[number]);
    }
    buffer->insert(*lifetime);
    places[number] = static_cast<std::uint32_t>(buffer - buffers.begin());
  }
  return places;
}

}  // namespace

void share_temporaries(Plan& plan) {
  std::vector<std::optional<Lifetime>> lifetimes(plan.temporaries.size());
  for (std::size_t now = 0; now < plan.dispatches.size(); ++now) {
    for (const Binding& binding : plan.dispatches[now].bindings) {
      if (binding.slot.kind != SlotKind::temporary) continue;
      std::optional<Lifetime>& lifetime = lifetimes[binding.slot.index];
      lifetime = {lifetime ? lifetime->first : now, now};
    }
  }
  const std::vector<std::uint32_t> places = assign_buffers(plan.temporaries, lifetimes);

  const auto all_constants = std::exchange(plan.constants, {});
  std::vector<std::optional<std::uint32_t>> constants(all_constants.size());
  for (Dispatch& dispatch : plan.dispatches) {
    for (Binding& binding : dispatch.bindings) {
      std::uint32_t& index = binding.slot.index;
      if (binding.slot.kind == SlotKind::temporary) {
        index = places[index];
      } else if (binding.slot.kind == SlotKind::constant) {
        if (!constants[index]) {
          constants[index] = static_cast<std::uint32_t>(plan.constants.size());
          plan.constants.push_back(all_constants[index]);
        }
        index = *constants[index];
      }
    }
  }
}

}  // namespace wgops::kernels
