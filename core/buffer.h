#pragma once

#include <weft/core/host_memory.h>

#include <cstdint>

namespace weft::detail {

/// Memory on some device, released when the buffer is destroyed. Each back end derives its own kind.
class Buffer {
 public:
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  virtual void* data() const = 0;
  /// False for memory that is borrowed from another library.
  virtual bool is_writable() const { return true; }

 protected:
  Buffer() = default;
};

class HostBuffer final : public Buffer {
 public:
  explicit HostBuffer(int64_t bytes) : block_(bytes) {}
  void* data() const override { return block_.data(); }

 private:
  HostBlock block_;
};

}  // namespace weft::detail
