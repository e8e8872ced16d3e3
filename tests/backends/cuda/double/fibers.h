#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace weft::test::gpu {

/// Stacks that take turns on the calling thread. A fiber may be abandoned at any point and started afresh,
/// and nothing on its stack is then destroyed.
class Fibers {
 public:
  /// `body` is what each runs. It must end by calling `suspend`.
  Fibers(int count, void (*body)());

  /// Each returns when that fiber suspends itself.
  void start(int fiber) { enter(fiber, beginnings_[fiber]); }
  void resume(int fiber) { enter(fiber, suspensions_[fiber]); }

  // For the running fiber.
  void suspend() { switch_to(suspensions_[current_], caller_); }
  int current() const { return current_; }
  bool is_on_its_stack(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(stack_of(current_)) <
           kStackBytes;
  }

 private:
  /// Not a power of two, or the tops of all stacks would compete for the same cache lines.
  static constexpr size_t kStackBytes = (256 << 10) + 320;

  /// What `__builtin_setjmp` fills in. Unlike `swapcontext`, it makes no system call.
  using Place = std::array<void*, 5>;

  static void switch_to(Place& from, Place& to);
  static void wait_for_start();
  void enter(int fiber, Place& place);
  std::byte* stack_of(int fiber) const { return stacks_.get() + fiber * kStackBytes; }

  void (*body_)();
  std::unique_ptr<std::byte[]> stacks_;
  std::vector<Place> beginnings_;
  std::vector<Place> suspensions_;
  Place caller_{};
  int current_ = 0;
};

}  // namespace weft::test::gpu
