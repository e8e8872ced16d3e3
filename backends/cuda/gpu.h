#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <typeindex>

struct CUstream_st;

namespace weft::detail::cuda {

using Stream = CUstream_st*;

/// One GPU and the one stream that all of Weft's work on it goes through. As that work runs in order, memory
/// can be reused as soon as the host lets go of it.
class Gpu {
 public:
  explicit Gpu(int index);

  int index() const { return index_; }
  const std::string& name() const { return name_; }
  /// 90 for sm_90.
  int architecture() const { return architecture_; }
  int multiprocessors() const { return multiprocessors_; }
  int64_t memory_bytes() const { return memory_bytes_; }

  /// Makes this the thread's current device, and keeps other threads from it. Needed for any vendor's call.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock();
  Stream stream() const { return stream_; }
  void synchronize();

  /// This GPU's one `T`, such as a library's handle, made from `*this` on first use. It lasts as long as the
  /// process. Needs the lock.
  template <class T>
  T& service() {
    std::shared_ptr<void>& slot = services_[typeid(T)];
    if (!slot) slot = std::make_shared<T>(*this);
    return *static_cast<T*>(slot.get());
  }

 private:
  int index_;
  std::string name_;
  int architecture_ = 0;
  int multiprocessors_ = 0;
  int64_t memory_bytes_ = 0;
  Stream stream_ = nullptr;
  std::recursive_mutex mutex_;
  std::map<std::type_index, std::shared_ptr<void>> services_;
};

}  // namespace weft::detail::cuda
