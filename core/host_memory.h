#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace weft::detail {

/// Uninitialised host memory, 64-byte aligned, leased from a pool shared by all threads.
///
/// Freed blocks are kept for reuse, so a loop that repeats its allocations asks the system for nothing.
/// The pool gives blocks back whenever keeping them would take it well past its largest use so far.
class HostBlock {
 public:
  HostBlock() = default;
  /// Throws an `Error` that names the size if the system refuses.
  explicit HostBlock(int64_t bytes);
  HostBlock(HostBlock&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_class_(other.size_class_) {}
  HostBlock& operator=(HostBlock&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_class_, other.size_class_);
    return *this;
  }
  ~HostBlock();

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  void* data_ = nullptr;
  int size_class_ = 0;
};

/// How many blocks the pool has asked the system for since the process began.
int64_t host_system_allocations();

}  // namespace weft::detail
