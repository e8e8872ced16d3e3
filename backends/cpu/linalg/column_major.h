#pragma once

#include <weft/backends/cpu/threads.h>
#include <weft/core/host_memory.h>

#include <algorithm>
#include <cstdint>

namespace weft::detail::cpu {

/// A working copy of a matrix, in the order that LAPACK takes. Tensors are row-major.
template <class T>
class ColumnMajor {
 public:
  /// With unspecified elements. Neither size is 0.
  ColumnMajor(int rows, int columns)
      : rows_(rows),
        columns_(columns),
        stride_(rows < kTile ? rows : (rows + kLine - 1) / kLine * kLine | kLine),
        block_(int64_t{stride_} * columns * static_cast<int64_t>(sizeof(T))) {}

  ColumnMajor(int rows, int columns, const T* row_major) : ColumnMajor(rows, columns) {
    for_each_element(rows, [&](int64_t i, int64_t j) { *at(i, j) = row_major[i * columns + j]; });
  }

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  /// From one column to the next: an odd number of cache lines, so that a row does not crowd one cache set.
  int stride() const { return stride_; }
  T* at(int64_t row = 0, int64_t column = 0) const { return block_.data<T>() + column * stride_ + row; }

  void store(T* row_major) const {
    for_each_element(rows_, [&](int64_t i, int64_t j) { row_major[i * columns_ + j] = *at(i, j); });
  }
  /// Stores the first `rows` rows, with zeros below the diagonal.
  void store_upper(int rows, T* row_major) const {
    for_each_element(rows,
                     [&](int64_t i, int64_t j) { row_major[i * columns_ + j] = j < i ? 0 : *at(i, j); });
  }

 private:
  static constexpr int kLine = 64 / sizeof(T);
  static constexpr int kTile = 64;

  /// Goes tile by tile, so that both orders stay in cache.
  void for_each_element(int rows, const auto& visit) const {
    parallel_for_ranges(rows, kTile, [&](int64_t top, int64_t bottom) {
      for (int64_t left = 0; left < columns_; left += kTile) {
        const int64_t right = std::min<int64_t>(left + kTile, columns_);
        for (int64_t i = top; i < bottom; ++i) {
          for (int64_t j = left; j < right; ++j) visit(i, j);
        }
      }
    });
  }

  int rows_;
  int columns_;
  int stride_;
  HostBlock block_;
};

}  // namespace weft::detail::cpu
