#pragma once

#include <weft/backends/cuda/vendor.h>

// Each part of the double assigns its functions to its entries of `table`. `install` wraps them all: it runs
// one at a time under a lock, counts the call, and turns a `BrokenRule` into a report and a failing status.
namespace weft::test::gpu {

using detail::cuda::Vendor;

/// The one `T`. It is never destroyed, as static objects let go of graphs while the process ends.
template <class T>
T& lasting() {
  static T& object = *new T;
  return object;
}

void add_devices(Vendor& table);
void add_memory(Vendor& table);
void add_streams(Vendor& table);
void add_kernels(Vendor& table);
void add_cublas_lt(Vendor& table);
void add_cublas(Vendor& table);
void add_cusolver(Vendor& table);
void add_cudnn(Vendor& table);
void add_nccl(Vendor& table);

}  // namespace weft::test::gpu
