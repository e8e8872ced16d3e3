#include "backends/cuda/double/grid.h"

#include <weft/core/elements.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "backends/cuda/double/accesses.h"
#include "backends/cuda/double/fibers.h"
#include "backends/cuda/double/rules.h"
#include "backends/cuda/double/tensor_cores.h"

// NOLINTBEGIN(readability-identifier-naming): CUDA's names
extern "C" {
uint3 threadIdx, blockIdx, blockDim, gridDim;
}
// NOLINTEND(readability-identifier-naming)

namespace weft::test::gpu {
namespace {

constexpr size_t kWarpThreads = 32;

struct Thread {
  enum class State : uint8_t { finished, at_barrier, at_shuffle, at_product };

  State state = State::finished;
  int fiber = 0;
  const void* barrier = nullptr;  // the place in the code
  uint64_t offered = 0;
  uint64_t received = 0;
  unsigned source_lane = 0;
  Fragments fragments;
};

using enum Thread::State;

std::mt19937_64 schedule;

std::vector<unsigned> shuffled(size_t count) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, schedule);
  return order;
}

/// One launch. A thread runs until it ends or has to wait, and only one that waits keeps its fiber.
class Launch {
 public:
  static inline Launch* current = nullptr;

  Launch(const HostKernel& kernel, unsigned threads, const void* arguments)
      : kernel_(kernel),
        arguments_(arguments),
        threads_(threads),
        order_(shuffled(threads)),
        log_(kernel.shared_memory) {}

  void run_block() {
    log_.begin_block();
    started_ = 0;
    for (int fiber = 0; started_ < order_.size(); ++fiber) {
      fibers_.start(fiber);
      throw_any_fault();
    }
    while (release_warps() || release_barrier()) {
    }
  }

  // The rest is called by kernels, on fibers.

  void wait_at_barrier(const void* place) {
    threads_[threadIdx.x].barrier = place;
    wait(at_barrier);
  }

  uint64_t shuffle(unsigned mask, uint64_t bits, unsigned source_lane) {
    guard([&] { require(mask == ~0U, "shuffles within part of a warp, which the double cannot do"); });
    Thread& thread = threads_[threadIdx.x];
    thread.offered = bits;
    thread.source_lane = source_lane;
    wait(at_shuffle);
    return thread.received;
  }

  void multiply(const Fragments& fragments) {
    threads_[threadIdx.x].fragments = fragments;
    wait(at_product);
  }

  void note(Access access, const void* address, int64_t bytes) {
    if (!fibers_.is_on_its_stack(address)) guard([&] { log_.note(access, address, bytes, threadIdx.x); });
  }

 private:
  static void run_threads() {
    Launch& launch = *current;
    while (launch.started_ < launch.order_.size()) {
      threadIdx = {launch.order_[launch.started_++], 0, 0};
      launch.kernel_.run_thread(launch.arguments_);
      launch.threads_[threadIdx.x].state = finished;
    }
    launch.fibers_.suspend();
  }

  static Fibers& all_fibers() {
    static Fibers fibers(kMostBlockThreads, run_threads);
    return fibers;
  }

  /// No exception can leave a fiber, so one that breaks a rule is abandoned instead.
  template <class Check>
  void guard(const Check& check) {
    try {
      return check();
    } catch (const BrokenRule& broken) {
      fault_ = detail::concat("thread ", threadIdx.x, " of block (", blockIdx.x, ", ", blockIdx.y, ") ",
                              broken.what());
    }
    fibers_.suspend();
  }

  void throw_any_fault() const { require(fault_.empty(), fault_); }

  void wait(Thread::State state) {
    threads_[threadIdx.x].state = state;
    threads_[threadIdx.x].fiber = fibers_.current();
    fibers_.suspend();
  }

  void resume(size_t thread) {
    threadIdx.x = thread;
    fibers_.resume(threads_[thread].fiber);
    throw_any_fault();
  }

  bool release_warps() {
    bool has_released = false;
    for (size_t first = 0; first < threads_.size(); first += kWarpThreads) {
      const std::span warp =
          std::span(threads_).subspan(first, std::min(kWarpThreads, threads_.size() - first));
      const size_t waiting = std::ranges::count(warp, at_shuffle, &Thread::state);
      const size_t multiplying = std::ranges::count(warp, at_product, &Thread::state);
      if (waiting > 0) {
        require(waiting == kWarpThreads, "only ", waiting, " threads of a warp reach a shuffle");
        for (Thread& thread : warp) thread.received = warp[thread.source_lane].offered;
      } else if (multiplying > 0) {
        require(multiplying == kWarpThreads, "only ", multiplying, " threads of a warp reach a product");
        std::array<Fragments, kWarpThreads> lanes;
        std::ranges::transform(warp, lanes.begin(), &Thread::fragments);
        multiply_on_tensor_cores(lanes);
      } else {
        continue;
      }
      for (size_t lane = 0; lane < kWarpThreads; ++lane) resume(first + lane);
      has_released = true;
    }
    return has_released;
  }

  bool release_barrier() {
    const auto first = std::ranges::find(threads_, at_barrier, &Thread::state);
    if (first == threads_.end()) return false;
    const size_t waiting = std::ranges::count_if(threads_, [&](const Thread& thread) {
      return thread.state == at_barrier && thread.barrier == first->barrier;
    });
    require(waiting == threads_.size(), "only ", waiting, " threads of a block reach a barrier");
    log_.pass_barrier();
    for (const unsigned thread : order_) resume(thread);
    return true;
  }

  const HostKernel& kernel_;
  const void* arguments_;
  Fibers& fibers_ = all_fibers();
  std::vector<Thread> threads_;
  std::vector<unsigned> order_;
  size_t started_ = 0;
  AccessLog log_;
  std::string fault_;
};

}  // namespace

void seed_schedule(uint64_t seed) { schedule.seed(seed); }

void run_grid(const HostKernel& kernel, dim3 grid, unsigned threads, const void* arguments) {
  Launch launch(kernel, threads, arguments);
  Launch::current = &launch;
  gridDim = {grid.x, grid.y, grid.z};
  blockDim = {threads, 1, 1};
  for (const unsigned block : shuffled(size_t{grid.x} * grid.y * grid.z)) {
    blockIdx = {block % grid.x, block / grid.x % grid.y, block / grid.x / grid.y};
    launch.run_block();
  }
  Launch::current = nullptr;
}

// What prelude.cuh declares, and what GCC calls before each access in code compiled for its thread sanitizer.
// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" {

float half_to_float(uint16_t bits) { return detail::Float16{bits}.widen(); }
uint16_t float_to_half(float value) { return detail::Float16::from(value).bits; }

void __syncthreads() { Launch::current->wait_at_barrier(__builtin_return_address(0)); }

uint64_t weft_shuffle(unsigned mask, uint64_t bits, unsigned source_lane) {
  return Launch::current->shuffle(mask, bits, source_lane);
}

void multiply_fragments(float* sums, const float* a, const float* b) {
  Launch::current->multiply({sums, a, b});
}

void weft_note_atomic(void* address, int64_t bytes) { Launch::current->note(Access::atomic, address, bytes); }

void __tsan_init() {}
void __tsan_read_range(void* address, int64_t bytes) { Launch::current->note(Access::read, address, bytes); }
void __tsan_write_range(void* address, int64_t bytes) {
  Launch::current->note(Access::write, address, bytes);
}

#define WEFT_ACCESS_HOOKS(bytes)                                                                  \
  void __tsan_read##bytes(void* address) { Launch::current->note(Access::read, address, bytes); } \
  void __tsan_write##bytes(void* address) { Launch::current->note(Access::write, address, bytes); }
WEFT_ACCESS_HOOKS(1)
WEFT_ACCESS_HOOKS(2)
WEFT_ACCESS_HOOKS(4)
WEFT_ACCESS_HOOKS(8)
WEFT_ACCESS_HOOKS(16)
#undef WEFT_ACCESS_HOOKS
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

}  // namespace weft::test::gpu
