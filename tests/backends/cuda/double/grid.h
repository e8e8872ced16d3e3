#pragma once

#include <vector_types.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::test::gpu {

inline constexpr unsigned kMostBlockThreads = 1024;

/// A kernel as the host's compiler made it.
struct HostKernel {
  void (*run_thread)(const void* arguments) = nullptr;
  std::span<const std::byte> shared_memory;
};

void seed_schedule(uint64_t seed);

/// Runs every thread of `grid` blocks of `threads` along x, in an order that changes with each launch.
/// Throws `BrokenRule` at the first bad access, and if a barrier or shuffle is not reached by all its
/// threads.
void run_grid(const HostKernel& kernel, dim3 grid, unsigned threads, const void* arguments);

}  // namespace weft::test::gpu
