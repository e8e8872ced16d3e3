#pragma once

#include <weft/backends/cpu/linalg/lapack.h>

#include <span>

#include "backends/cuda/double/matrix.h"
#include "backends/cuda/double/memory.h"

// What cuBLAS's and cuSOLVER's factorisations share. They follow LAPACK, which computes them here, in f64.
namespace weft::test::gpu {

template <class T>
inline constexpr DType kDTypeOf = std::is_same_v<T, float> ? DType::f32 : DType::f64;

/// Checks the shape at once.
DeviceMatrix matrix_at(std::string_view name, DType dtype, const void* address, int64_t rows, int64_t columns,
                       int64_t leading);

/// Matrix `index` of a batch whose `address` is that of a list of pointers in device memory.
DeviceMatrix listed(DeviceMatrix batch, int64_t index);

/// `count` values of device memory.
template <class T>
std::span<T> device_span(std::string_view name, T* address, int64_t count) {
  require_device(name, address, count * sizeof(T), sizeof(T));
  return {address, static_cast<size_t>(count)};
}

/// LU with partial pivoting, in place. Gives LAPACK's `info`.
int factor_lu(const DeviceMatrix& a, std::vector<int>& pivots);
void solve_with_lu(const DeviceMatrix& lu, bool transposes, const std::vector<int>& pivots,
                   const DeviceMatrix& b);

}  // namespace weft::test::gpu
