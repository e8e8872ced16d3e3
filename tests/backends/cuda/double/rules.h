#pragma once

#include <weft/core/text.h>

#include <stdexcept>
#include <string>

// A double of the GPU and its libraries, for tests alone. It holds the back end to the vendors' documented
// rules, and computes results with plain loops.
namespace weft::test::gpu {

/// Thrown by an entry of the table, or by work that it queued. The double reports it under the entry's name,
/// and the call (or the wait that ran the work) returns a failing status.
class BrokenRule : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void break_rule(const Parts&... parts) {
  throw BrokenRule(detail::concat(parts...));
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) break_rule(parts...);
}

/// Fails the running test, even if the back end goes on to ignore the status.
void report(const std::string& broken_rule);

/// While it lives, reports come here, and fail the test only if they are never taken.
class ExpectedReports {
 public:
  [[nodiscard]] ExpectedReports();
  ExpectedReports(const ExpectedReports&) = delete;
  ExpectedReports& operator=(const ExpectedReports&) = delete;
  ~ExpectedReports();

  /// Those since the last call, one on each line.
  std::string take();

 private:
  friend void report(const std::string& broken_rule);

  std::string reports_;
};

}  // namespace weft::test::gpu
