#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Device addresses are host addresses that only queued work may read or write. Fresh memory holds garbage,
// which is a NaN in every floating-point type.
namespace weft::test::gpu {

inline constexpr std::byte kGarbage{0xFF};

/// Requires that `bytes` from `address` lie within one live `cudaMalloc`, and that `address` is a multiple of
/// `alignment`. `what` names the argument. Call it in the queued work, as a graph may outlive the memory.
void require_device(std::string_view what, const void* address, int64_t bytes, int64_t alignment = 1);

/// The same, and fills it with garbage as a library may do with its workspace. Null passes if `bytes` is 0.
/// Only for queued work.
void use_workspace(void* address, int64_t bytes, int64_t alignment);

/// Requires that `address` is neither null nor device memory.
void require_host(std::string_view what, const void* address);

/// How many bytes from `address` on lie within one live `cudaMalloc`: 0 if it is not device memory.
int64_t device_bytes_from(const void* address);

bool overlap(const void* a, int64_t a_bytes, const void* b, int64_t b_bytes);

/// This thread's. There is a device for each rank on this host, and they share one memory.
int current_device();

/// The bytes that `cudaMalloc` has given and `cudaFree` has not taken back.
int64_t allocated_bytes();

/// Returns the previous size of the device's memory.
int64_t set_memory_bytes(int64_t bytes);

}  // namespace weft::test::gpu
