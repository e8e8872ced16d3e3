#pragma once

#include <malloc.h>

#include <cstddef>
#include <cstdint>

#ifdef __SANITIZE_ADDRESS__
extern "C" size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace weft::test {

/// The bytes that malloc has handed out and not got back.
inline int64_t heap_bytes() {
#ifdef __SANITIZE_ADDRESS__
  return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
#else
  return static_cast<int64_t>(mallinfo2().uordblks);
#endif
}

}  // namespace weft::test
