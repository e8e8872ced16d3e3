#pragma once

#include <cstdint>
#include <list>
#include <unordered_map>
#include <utility>

namespace weft::detail {

/// A bounded cache that forgets its least recently used entry first. Callers hash and compare for themselves,
/// so a look-up builds no key and allocates nothing. Not thread-safe.
template <class Entry>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  /// An entry stored under `hash` that `matches`, or null.
  template <class Predicate>
  Entry* find(uint64_t hash, const Predicate& matches) {
    for (auto [it, end] = positions_.equal_range(hash); it != end; ++it) {
      if (!matches(it->second->second)) continue;
      entries_.splice(entries_.begin(), entries_, it->second);
      return &entries_.front().second;
    }
    return nullptr;
  }

  Entry& insert(uint64_t hash, Entry entry) {
    if (entries_.size() >= capacity_) erase(std::prev(entries_.end()));
    entries_.emplace_front(hash, std::move(entry));
    positions_.emplace(hash, entries_.begin());
    return entries_.front().second;
  }

  template <class Predicate>
  void erase_if(const Predicate& is_stale) {
    for (auto it = entries_.begin(); it != entries_.end();) {
      const auto position = it++;
      if (is_stale(position->second)) erase(position);
    }
  }

  const Entry* most_recent() const { return entries_.empty() ? nullptr : &entries_.front().second; }

 private:
  using Entries = std::list<std::pair<uint64_t, Entry>>;

  void erase(typename Entries::iterator position) {
    auto it = positions_.equal_range(position->first).first;
    while (it->second != position) ++it;
    positions_.erase(it);
    entries_.erase(position);
  }

  size_t capacity_;
  Entries entries_;  // most recently used first
  std::unordered_multimap<uint64_t, typename Entries::iterator> positions_;
};

}  // namespace weft::detail
