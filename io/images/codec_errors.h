#pragma once

#include <weft/core/error.h>

#include <array>
#include <csetjmp>
#include <string_view>

namespace weft::detail {

/// Turns a C library's errors into exceptions. Its error callback must not return, and an exception must not
/// pass through its frames, so the callback jumps out.
class CodecErrors {
 public:
  /// Runs `calls`, which must have no object with a destructor alive while the library runs.
  template <class Calls>
  void guard(const Calls& calls) {
    if (setjmp(landing_) != 0) fail(complaint_, cause_.data());
    calls();
  }

  /// For the callback. `complaint` is a literal.
  [[noreturn]] void escape(const char* complaint, std::string_view cause = {}) {
    complaint_ = complaint;
    cause_[cause.copy(cause_.data(), cause_.size() - 1)] = '\0';
    std::longjmp(landing_, 1);
  }

 private:
  std::jmp_buf landing_{};
  const char* complaint_ = "";
  std::array<char, 256> cause_{};
};

}  // namespace weft::detail
