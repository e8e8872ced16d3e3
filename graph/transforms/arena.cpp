#include <weft/core/backend.h>
#include <weft/graph/transforms/arena.h>

#include <algorithm>

namespace weft::detail {

void Arena::replace(int64_t needed, int64_t allowed, Device device) {
  // Shapes that have grown once tend to keep growing, and fresh memory is slow to touch.
  bytes_ = buffer_ && device == device_ ? std::clamp(bytes_ + bytes_ / 2, needed, allowed) : needed;
  device_ = device;
  buffer_.reset();  // first, so that the old and the new are never both held
  try {
    buffer_ = backend_of(device).allocate(bytes_);
  } catch (const Error&) {
    if (bytes_ == needed) throw;
    bytes_ = needed;
    buffer_ = backend_of(device).allocate(bytes_);
  }
}

}  // namespace weft::detail
