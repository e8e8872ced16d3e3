#pragma once

#include <weft/core/buffer.h>
#include <weft/core/device.h>

#include <cstdint>
#include <memory>

namespace weft::detail {

/// The memory for a call's intermediate results, kept for the next call.
class Arena {
 public:
  /// From `needed` to `allowed` bytes, of no particular contents.
  void* reserve(int64_t needed, int64_t allowed, Device device) {
    if (!buffer_ || bytes_ < needed || bytes_ > allowed || device != device_)
      replace(needed, allowed, device);
    return buffer_->data();
  }
  int64_t bytes() const { return bytes_; }

 private:
  void replace(int64_t needed, int64_t allowed, Device device);

  std::shared_ptr<Buffer> buffer_;
  int64_t bytes_ = 0;
  Device device_ = Device::cpu();
};

}  // namespace weft::detail
