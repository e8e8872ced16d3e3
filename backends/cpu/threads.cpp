#include <weft/backends/cpu/threads.h>
#include <weft/core/error.h>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <utility>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#ifdef __SANITIZE_THREAD__
extern "C" void AnnotateIgnoreWritesBegin(const char* file,
                                          int line);                  // NOLINT(readability-identifier-naming)
extern "C" void AnnotateIgnoreWritesEnd(const char* file, int line);  // NOLINT(readability-identifier-naming)
#endif

namespace weft::detail::cpu {
namespace {

#ifdef __x86_64__
constexpr uint64_t kFlushBits = 0x8040;  // MXCSR's flush-to-zero and denormals-are-zero
uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
void relax() { _mm_pause(); }
#else
constexpr uint64_t kFlushBits = 0;
uint64_t float_mode() { return 0; }
void set_float_mode(uint64_t /*mode*/) {}
void relax() {}
#endif

constexpr int kMaxThreads = 256;  // TBB supplies this many on any machine
constexpr size_t kCacheLine = 64;

thread_local bool inside_loop = false;

/// Polls for about as long as the serial stretches of a training step last. Returns whether `ready` held.
template <class Predicate>
bool poll(const Predicate& ready) {
  constexpr std::chrono::microseconds kPatience{500};
  constexpr int kPollsPerYield = 256;
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (std::chrono::steady_clock::now() < deadline) {
    for (int i = 0; i < kPollsPerYield; ++i) {
      if (ready()) return true;
      relax();
    }
    std::this_thread::yield();  // the thread that we wait for may need this processor
  }
  return false;
}

/// ThreadSanitizer cannot see TBB hand a task to a worker, so the writing of the task is hidden from it. The
/// task gains no ordering by that: what it shares with others is checked as usual.
template <class Task>
void enqueue(tbb::task_arena& arena, const Task& task) {
#ifdef __SANITIZE_THREAD__
  AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  arena.enqueue(task);
  AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
#else
  arena.enqueue(task);
#endif
}

int initial_thread_count() {
  const char* variable = std::getenv("WEFT_NUM_THREADS");
  if (variable == nullptr || *variable == '\0')
    return std::min(tbb::info::default_concurrency(), kMaxThreads);
  const std::string_view text = variable;
  int count = 0;
  const char* end = std::from_chars(text.begin(), text.end(), count).ptr;
  if (end != text.end() || count < 1 || count > kMaxThreads) {
    fail("WEFT_NUM_THREADS is \"", text, "\"; set it to a whole number from 1 to ", kMaxThreads,
         ", or leave it unset");
  }
  return count;
}

/// Runs one loop at a time on its caller and on TBB's workers.
///
/// Spawning TBB tasks for every loop costs microseconds. Instead a helper is one long TBB task that takes
/// a seat and serves loop after loop, until none has come for a while. The caller waits only for helpers
/// that have joined its loop, so one that is slow to wake delays nobody.
class Team {
 public:
  Team() { resize(initial_thread_count()); }

  int size() const { return size_.load(std::memory_order_relaxed); }

  void resize(int count) {
    const std::scoped_lock lock(owner_);
    permission_.reset();
    if (count > tbb::info::default_concurrency()) {
      permission_.emplace(tbb::global_control::max_allowed_parallelism, count);
    }
    arena_.emplace(std::max(count - 1, 1), /*reserved_slots=*/0);
    size_ = count;
  }

  /// Returns false, having done nothing, if another thread's loop is running.
  bool try_run(int64_t tasks, const FunctionRef<void(int64_t)>& body) {
    const std::unique_lock lock(owner_, std::try_to_lock);
    if (!lock) return false;
    open(tasks, body);
    work(0);
    close();
    if (failed_) {
      failed_ = false;
      std::rethrow_exception(std::exchange(error_, nullptr));
    }
    return true;
  }

 private:
  struct alignas(kCacheLine) Seat {
    std::atomic<int64_t> next_task = 0;
    int64_t last_task = 0;
    std::atomic<bool> taken = false;
  };

  void open(int64_t tasks, const FunctionRef<void(int64_t)>& body) {
    body_ = &body;
    float_mode_ = float_mode();
    seats_in_use_ = static_cast<int>(std::min<int64_t>(size(), tasks));
    for (int seat = 0; seat < seats_in_use_; ++seat) {
      seats_[seat].next_task.store(tasks * seat / seats_in_use_, std::memory_order_relaxed);
      seats_[seat].last_task = tasks * (seat + 1) / seats_in_use_;
    }
    ++epoch_;
    for (int seat = 1; seat < seats_in_use_; ++seat) {
      if (!seats_[seat].taken && !seats_[seat].taken.exchange(true)) {
        enqueue(*arena_, [this, seat] { serve(seat); });
      }
    }
  }

  void close() {
    ++epoch_;
    if (poll([&] { return helpers_inside_ == 0; })) return;
    while (const int inside = helpers_inside_) helpers_inside_.wait(inside);
  }

  void work(int own_seat) {
    inside_loop = true;
    try {
      for (int i = 0; i < seats_in_use_; ++i) {
        Seat& seat = seats_[(own_seat + i) % seats_in_use_];
        while (seat.next_task < seat.last_task && !failed_) {
          const int64_t task = seat.next_task++;
          if (task < seat.last_task) (*body_)(task);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
    inside_loop = false;
  }

  void serve(int seat) {
    const uint64_t own_mode = float_mode();
    uint64_t served = 0;
    uint64_t epoch = 0;
    const auto new_loop = [&] {
      epoch = epoch_;
      return epoch % 2 == 1 && epoch != served;
    };
    while (seat < size()) {
      if (!poll(new_loop)) {
        seats_[seat].taken = false;
        // A loop that opened just now saw the seat taken, and called nobody else.
        if (!new_loop() || seats_[seat].taken.exchange(true)) return;
      }
      served = epoch;
      ++helpers_inside_;
      if (epoch_ == served && seat < seats_in_use_) {
        set_float_mode(float_mode_);
        work(seat);
        set_float_mode(own_mode);
      }
      if (--helpers_inside_ == 0) helpers_inside_.notify_one();
    }
    seats_[seat].taken = false;
  }

  std::mutex owner_;
  std::optional<tbb::global_control> permission_;
  std::optional<tbb::task_arena> arena_;
  std::exception_ptr error_;
  std::atomic<int> size_ = 1;
  std::atomic<bool> failed_ = false;

  // Odd while a loop is open. A helper reads the loop's description only after it has counted itself
  // inside and then seen the epoch unchanged.
  alignas(kCacheLine) std::atomic<uint64_t> epoch_ = 0;
  std::atomic<int> helpers_inside_ = 0;
  int seats_in_use_ = 0;
  const FunctionRef<void(int64_t)>* body_ = nullptr;
  uint64_t float_mode_ = 0;

  std::array<Seat, kMaxThreads> seats_;  // the caller has the first
};

// Never destroyed: helpers may still be polling when the process exits.
Team& team() {
  static Team& instance = *new Team;
  return instance;
}

}  // namespace

int thread_count() { return team().size(); }

void set_thread_count(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail("set_thread_count: cannot use ", count, " threads; choose from 1 to ", kMaxThreads);
  }
  if (inside_loop) fail("set_thread_count: called from a parallel loop; call it before or after the loop");
  team().resize(count);
}

void parallel_for(int64_t tasks, FunctionRef<void(int64_t)> body) {
  if (tasks > 1 && !inside_loop && team().size() > 1 && team().try_run(tasks, body)) return;
  for (int64_t task = 0; task < tasks; ++task) body(task);
}

void parallel_for_ranges(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body) {
  parallel_for((count + grain - 1) / grain,
               [&](int64_t task) { body(task * grain, std::min(count, (task + 1) * grain)); });
}

bool in_parallel_for() { return inside_loop; }

FlushDenormals::FlushDenormals() : previous_mode_(float_mode()) {
  set_float_mode(previous_mode_ | kFlushBits);
}

FlushDenormals::~FlushDenormals() { set_float_mode(previous_mode_); }

}  // namespace weft::detail::cpu
