#pragma once

#include <algorithm>
#include <string>
#include <type_traits>
#include <vector>

#include "kernels/view.hpp"

namespace wgops::kernels {

/// A problem as bytes. Two have the same if they differ only in which temporaries, weights and constants they
/// use, as a model's layers do. Structs are taken apart with structured bindings, so that no new member can
/// be left out unnoticed.
class Signature {
 public:
  template <class... Parts>
  void add(const Parts&... parts) {
    (write(parts), ...);
  }

  const std::string& bytes() const { return bytes_; }
  /// Those that `bytes` names by their position here.
  const std::vector<Slot>& slots() const { return slots_; }

 private:
  template <class T>
  void write(const T& part) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&part), sizeof part);
    } else if constexpr (std::ranges::range<T>) {
      write(part.size());
      for (const auto& item : part) write(item);
    } else if constexpr (requires { part.has_value(); }) {
      write(part.has_value());
      if (part) write(*part);
    } else {
      sign(*this, part);
    }
  }

  void write(const Slot& slot) {
    if (slot.kind < SlotKind::temporary) return add(slot.kind, slot.index);
    const std::size_t position = std::ranges::find(slots_, slot) - slots_.begin();
    if (position == slots_.size()) slots_.push_back(slot);
    add(slot.kind, position);
  }

  void write(const View& view) {
    const auto& [slot, dtype, offset, strides] = view;
    add(slot, dtype, offset, strides);
  }

  std::string bytes_;
  std::vector<Slot> slots_;
};

}  // namespace wgops::kernels
