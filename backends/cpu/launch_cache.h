#pragma once

#include <weft/backends/cpu/launch.h>

#include <deque>
#include <unordered_map>

namespace weft::detail::cpu {

/// Prepares one launch for all the steps that differ only in where their operands lie, as a model's layers
/// do. That saves compile time, and the launches of a long program then stay in cache.
class LaunchCache {
 public:
  /// Launches are added to `launches`.
  explicit LaunchCache(std::deque<Launch>& launches) : launches_(launches) {}

  /// `step` must outlive the cache.
  const Launch& launch_for(const Step& step);

 private:
  const Launch& find_or_prepare(const Step& step);

  std::deque<Launch>& launches_;
  std::unordered_map<const void*, const Launch*> by_origin_;
  std::unordered_multimap<uint64_t, std::pair<const Step*, const Launch*>> by_work_;
};

}  // namespace weft::detail::cpu
