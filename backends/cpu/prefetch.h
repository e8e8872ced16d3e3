#pragma once

#include <weft/graph/compiler/locations.h>

#include <algorithm>
#include <vector>

// A small kernel ends before the processor's own prefetcher has found its operands. Those that have left the
// cache, such as weights and saved activations, are therefore asked for while the step before runs.
namespace weft::detail::cpu {

/// Memory that a step reads, and that is probably not in cache.
struct ColdOperand {
  Location location;
  int64_t bytes;

  /// Fetches the start of each page. That finds the page, and sets the processor's prefetcher going.
  void prefetch(std::span<void* const> addresses, void* arena) const {
    constexpr int64_t kPage = 4096;
    constexpr int64_t kLine = 64;
    constexpr int64_t kLead = 8 * kLine;
    const std::byte* data = location.in(addresses, arena);
    for (int64_t page = 0; page < bytes; page += kPage) {
      for (int64_t at = page; at < std::min(page + kLead, bytes); at += kLine)
        __builtin_prefetch(data + at, 0, 2);
    }
  }
};

/// Follows a program's steps, and estimates from the bytes that they touch what is still in cache.
class CacheModel {
 public:
  CacheModel(const Program& program, const Locator& locator);

  /// Takes the next step, and appends its small cold operands to `cold`.
  void run(const Step& step, std::vector<ColdOperand>& cold);

 private:
  const Program& program_;
  const Locator& locator_;
  int64_t touched_ = 0;             // bytes so far
  std::vector<int64_t> last_uses_;  // by buffer: `touched_` at the time
};

}  // namespace weft::detail::cpu
