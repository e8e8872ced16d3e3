#pragma once

#include <weft/core/text.h>

#include <stdexcept>

namespace weft {

/// Everything that Weft throws. The message says who complains, what arrived and what would work.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An index or label held in a tensor was out of range. A compiled call that throws it changed no variable.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// Throws an `Error` whose message is `parts` joined: strings, numbers, shapes, dtypes and devices.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(detail::concat(parts...));
}

}  // namespace weft
