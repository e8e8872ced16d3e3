#pragma once

#include <weft/core/function_ref.h>

#include <cstdint>

namespace weft::detail::cpu {

/// How many threads share a `parallel_for`, its caller included: at first the environment variable
/// WEFT_NUM_THREADS, or else the number of processors that this process may run on.
int thread_count();

/// Waits for a running `parallel_for` to end. `count` may exceed the number of processors.
void set_thread_count(int count);

/// Calls `body` once for each task in [0, tasks), and returns when all have ended.
///
/// Each thread starts on its own contiguous share and then helps the others, so successive loops that
/// divide the same data alike find it in the same cache. Tasks must not wait for one another: the caller
/// runs them all by itself when it is already inside a loop, or when another thread's loop has the helpers.
/// Helpers treat denormals as the caller does. If tasks throw, one exception is rethrown, and tasks that
/// had not begun may be skipped.
void parallel_for(int64_t tasks, FunctionRef<void(int64_t task)> body);

/// `parallel_for` over [0, count) cut into ranges of `grain`, whatever the thread count.
void parallel_for_ranges(int64_t count, int64_t grain, FunctionRef<void(int64_t first, int64_t last)> body);

/// Whether this thread is running a task of a loop that it shares with others.
bool in_parallel_for();

/// While it lives, this thread reads denormal numbers as zero and writes zero in their place.
/// Processors take up to a hundred times longer over them.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  uint64_t previous_mode_;
};

}  // namespace weft::detail::cpu
