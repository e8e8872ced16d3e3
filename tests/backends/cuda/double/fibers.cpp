#include "backends/cuda/double/fibers.h"

#include <ucontext.h>

#include <cstdlib>

namespace weft::test::gpu {
namespace {

Fibers* being_made = nullptr;

/// It may not share a function with `__builtin_setjmp`.
[[noreturn, gnu::noinline]] void jump(void** place) { __builtin_longjmp(place, 1); }

}  // namespace

Fibers::Fibers(int count, void (*body)())
    : body_(body),
      stacks_(std::make_unique_for_overwrite<std::byte[]>(count * kStackBytes)),
      beginnings_(count),
      suspensions_(count) {
  being_made = this;
  for (current_ = 0; current_ < count; ++current_) {
    ucontext_t context{};
    getcontext(&context);
    context.uc_stack = {.ss_sp = stack_of(current_), .ss_size = kStackBytes};
    makecontext(&context, wait_for_start, 0);
    if (__builtin_setjmp(caller_.data()) == 0) setcontext(&context);
  }
}

// Its frame stays at the bottom of the stack for good, so a jump back into it is always valid.
void Fibers::wait_for_start() {
  Fibers* const volatile fibers = being_made;
  if (__builtin_setjmp(fibers->beginnings_[fibers->current_].data()) == 0) jump(fibers->caller_.data());
  fibers->body_();
  std::abort();
}

[[gnu::noinline]] void Fibers::switch_to(Place& from, Place& to) {
  if (__builtin_setjmp(from.data()) == 0) jump(to.data());
}

void Fibers::enter(int fiber, Place& place) {
  current_ = fiber;
  switch_to(caller_, place);
}

}  // namespace weft::test::gpu
