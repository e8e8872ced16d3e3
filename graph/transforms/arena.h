#pragma once

#include <weft/core/buffer.h>
#include <weft/core/device.h>

#include <cstdint>
#include <memory>

namespace weft::detail {

/// The memory for a call's intermediate results, kept for the next call.
class Arena {
 public:
  /// At least `needed` bytes, of no particular contents.
  void* reserve(int64_t needed, Device device) {
    if (!buffer_ || needed > bytes_ || device != device_) replace(needed, device);
    return buffer_->data();
  }

 private:
  void replace(int64_t needed, Device device);

  std::shared_ptr<Buffer> buffer_;
  int64_t bytes_ = 0;
  Device device_ = Device::cpu();
};

}  // namespace weft::detail
