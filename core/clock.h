#pragma once

#include <chrono>

namespace weft::detail {

/// The time since some fixed moment. It never runs backwards.
inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace weft::detail
