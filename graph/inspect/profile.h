#pragma once

#include <weft/core/function_ref.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace weft {

/// Where the time went. It prints as a table.
struct Profile {
  /// All launches of one kernel on the same shapes.
  struct Row {
    /// An op, or the ops of a fused loop, such as "multiply+exp+reduce_sum".
    std::string name;
    /// Of its operands, such as "f32[8, 4], f32[4, 2]".
    std::string shapes;
    int64_t calls = 0;
    /// For control flow, without the kernels inside it.
    double seconds = 0;
    /// Arithmetic operations in all the calls; 0 if they are not counted.
    int64_t flops = 0;
  };

  /// One launch, with the kernels inside it. Times are in seconds from the start of the profile.
  struct Event {
    /// The kernel's position in `rows`.
    size_t row = 0;
    double start = 0;
    double end = 0;
  };

  /// The slowest first.
  std::vector<Row> rows;
  /// In the order that they began.
  std::vector<Event> events;
  /// The whole run, with the time outside kernels.
  double seconds = 0;
};

/// Runs `work` and times each kernel that this thread launches, eager or compiled:
///
///     std::cout << profile([&] { step(model, optimizer, x, y); });
///
/// Call a compiled function once beforehand, or its compilation shows as time outside kernels.
Profile profile(detail::FunctionRef<void()> work);

std::string to_string(const Profile& profile);
std::ostream& operator<<(std::ostream& stream, const Profile& profile);

/// JSON in Chrome's trace event format, which Perfetto and chrome://tracing show as a timeline.
std::string to_chrome_trace(const Profile& profile);

}  // namespace weft
