#pragma once

#include <weft/core/text.h>

#include <stdexcept>

namespace weft {

/// Everything that Weft throws. The message says who complains, what arrived and what would work.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A tensor held a value that is not allowed. A compiled call that throws it changed no variable.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// An index or label was out of range.
class IndexError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// Throws an `Error` whose message is `parts` joined: strings, numbers, shapes, dtypes and devices.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(detail::concat(parts...));
}

}  // namespace weft
