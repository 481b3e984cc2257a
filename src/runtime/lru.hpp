#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace wgops::runtime {

/// A cache that drops its least recently used entries, to stay within a number of entries and of bytes. The
/// newest entry stays whatever its size.
template <class Value>
class Lru {
 public:
  using Pointer = std::shared_ptr<const Value>;

  Lru(std::size_t max_entries, std::size_t max_bytes) : max_entries_(max_entries), max_bytes_(max_bytes) {}

  /// Null for a miss. Allocates nothing.
  Pointer find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  /// `key` must be absent. `bytes` is what the value keeps alive.
  Pointer insert(std::string key, Value value, std::size_t bytes = 0) {
    bytes += key.size();
    entries_.push_front({std::move(key), std::make_shared<const Value>(std::move(value)), bytes});
    index_.emplace(entries_.front().key, entries_.begin());
    bytes_ += bytes;
    while (entries_.size() > 1 && (entries_.size() > max_entries_ || bytes_ > max_bytes_)) {
      erase(std::prev(entries_.end()));
    }
    return entries_.front().value;
  }

  template <class Predicate>
  void erase_if(const Predicate& predicate) {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      entry = predicate(*entry->value) ? erase(entry) : std::next(entry);
    }
  }

  void clear() {
    erase_if([](const Value&) { return true; });
  }

  std::size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    std::string key;
    Pointer value;
    std::size_t bytes;
  };
  using Position = std::list<Entry>::iterator;

  Position erase(Position entry) {
    bytes_ -= entry->bytes;
    index_.erase(entry->key);
    return entries_.erase(entry);
  }

  std::size_t max_entries_;
  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  std::list<Entry> entries_;  ///< the most recent first
  std::unordered_map<std::string_view, Position> index_;
};

}  // namespace wgops::runtime
