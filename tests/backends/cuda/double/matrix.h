#pragma once

#include <weft/core/dtype.h>

#include <library_types.h>

#include <string_view>
#include <vector>

namespace weft::test::gpu {

/// For one of the four floating-point types.
DType dtype_for(cudaDataType type);

/// A column-major matrix in device memory. Only queued work may read or write it.
struct DeviceMatrix {
  std::string_view name;
  DType dtype;
  const void* address;
  int64_t rows;
  int64_t columns;
  int64_t leading;

  /// The rules that the libraries check when they are called.
  void require_valid_shape() const;
  /// From its first element to its last.
  int64_t bytes() const;

  /// Dense and column-major.
  std::vector<double> read() const;
  void write(const std::vector<double>& elements) const;
};

}  // namespace weft::test::gpu
