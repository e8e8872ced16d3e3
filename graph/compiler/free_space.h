#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace weft::detail {

/// The unused parts of an arena that grows as needed. Blocks start on cache lines.
class FreeSpace {
 public:
  /// The offset of the smallest gap that fits.
  int64_t take(int64_t bytes);
  void give_back(int64_t offset, int64_t bytes);
  /// How large the arena has had to become.
  int64_t extent() const { return extent_; }

 private:
  void add_gap(int64_t offset, int64_t bytes);
  void remove_gap(int64_t offset, int64_t bytes);

  std::map<int64_t, int64_t> sizes_by_offset_;     // no two gaps touch
  std::set<std::pair<int64_t, int64_t>> by_size_;  // size and offset
  int64_t extent_ = 0;
};

}  // namespace weft::detail
