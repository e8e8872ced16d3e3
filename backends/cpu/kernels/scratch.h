#pragma once

#include <weft/core/host_memory.h>
#include <weft/core/sanitizers.h>

#include <cstdint>

namespace weft::detail::cpu {

/// Working memory that only grows. Kernels keep one `thread_local` for each use, so that a task never
/// allocates in steady state, nor takes the pool's lock.
class Scratch {
 public:
  /// Room for `count` elements, with unspecified contents, valid until the next call.
  template <class T = float>
  T* reserve(int64_t count) {
    const int64_t bytes = count * static_cast<int64_t>(sizeof(T));
    // Room left over from an earlier use would hide an overrun from the sanitizer.
    if (kAddressSanitizer ? bytes != capacity_ : bytes > capacity_) {
      block_ = HostBlock(bytes);
      capacity_ = bytes;
    }
    return block_.data<T>();
  }

 private:
  HostBlock block_;
  int64_t capacity_ = 0;
};

}  // namespace weft::detail::cpu
