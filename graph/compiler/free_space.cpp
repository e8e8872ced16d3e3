#include <weft/graph/compiler/free_space.h>

namespace weft::detail {
namespace {

constexpr int64_t kAlignment = 64;

int64_t aligned(int64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

}  // namespace

int64_t FreeSpace::take(int64_t bytes) {
  const int64_t needed = aligned(bytes);
  if (const auto best = by_size_.lower_bound({needed, 0}); best != by_size_.end()) {
    const auto [size, offset] = *best;
    remove_gap(offset, size);
    add_gap(offset + needed, size - needed);
    return offset;
  }

  int64_t offset = extent_;
  if (!sizes_by_offset_.empty()) {
    if (const auto [start, size] = *sizes_by_offset_.rbegin(); start + size == extent_) {
      remove_gap(start, size);
      offset = start;
    }
  }
  extent_ = offset + needed;
  return offset;
}

void FreeSpace::give_back(int64_t offset, int64_t bytes) {
  if (bytes == 0) return;
  int64_t end = offset + aligned(bytes);
  if (const auto after = sizes_by_offset_.find(end); after != sizes_by_offset_.end()) {
    const int64_t size = after->second;
    remove_gap(end, size);
    end += size;
  }
  if (const auto next = sizes_by_offset_.lower_bound(offset); next != sizes_by_offset_.begin()) {
    if (const auto [start, size] = *std::prev(next); start + size == offset) {
      remove_gap(start, size);
      offset = start;
    }
  }
  add_gap(offset, end - offset);
}

void FreeSpace::add_gap(int64_t offset, int64_t bytes) {
  if (bytes == 0) return;
  sizes_by_offset_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

void FreeSpace::remove_gap(int64_t offset, int64_t bytes) {
  sizes_by_offset_.erase(offset);
  by_size_.erase({bytes, offset});
}

}  // namespace weft::detail
