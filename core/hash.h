#pragma once

#include <weft/core/tensor_impl.h>

#include <cstdint>

namespace weft::detail {

/// Folds words into a hash for tables in this process. Equal hashes are always confirmed by comparing.
class Hasher {
 public:
  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  void add(T word) {
    state_ = (state_ ^ static_cast<uint64_t>(word)) * 0x9E3779B97F4A7C15ULL;
    state_ ^= state_ >> 29;
  }
  template <class Range>
  void add_all(const Range& words) {
    for (const auto& word : words) add(word);
    add(-1);
  }
  void add(const TensorType& type) {
    add_all(type.shape);
    add(type.dtype);
  }

  uint64_t value() const { return state_; }

 private:
  uint64_t state_ = 1;
};

}  // namespace weft::detail
