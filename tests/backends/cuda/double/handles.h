#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "backends/cuda/double/rules.h"

namespace weft::test::gpu {

/// The live objects behind one of the vendors' opaque pointers. No handle is given out twice, so a stale one
/// is always noticed.
template <class Handle, class Object>
class Handles {
 public:
  explicit Handles(std::string_view what) : what_(what) {}

  Handle add(Object object = {}) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never dereferenced
    return objects_.emplace(reinterpret_cast<Handle>(++last_), std::move(object)).first->first;
  }

  Object& operator[](Handle handle) {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), "the ", what_, " was never created, or has been destroyed");
    return found->second;
  }

  void remove(Handle handle) {
    (*this)[handle];
    objects_.erase(handle);
  }

  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  std::string_view what_;
  std::map<Handle, Object> objects_;
  intptr_t last_ = 0x100;  // past the numbers that stand for default streams
};

}  // namespace weft::test::gpu
