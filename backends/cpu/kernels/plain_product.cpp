#include <weft/backends/cpu/kernels/matrix_product.h>

#include <algorithm>
#include <array>

namespace weft::detail::cpu {
namespace {

// A strip of b is copied to the stack, padded to a fixed width so that the compiler vectorises its use.
template <class T>
void multiply(const MatrixProduct& p) {
  constexpr int64_t kWidth = 16;
  constexpr int64_t kDepth = 128;
  using Row = std::array<T, kWidth>;
  const auto* bias = static_cast<const T*>(p.bias);
  std::array<Row, kDepth> strip;
  for (int64_t at = 0; at < p.k; at += kDepth) {
    const int64_t depth = std::min(kDepth, p.k - at);
    for (int64_t column = 0; column < p.n; column += kWidth) {
      const int64_t width = std::min(kWidth, p.n - column);
      for (int64_t step = 0; step < depth; ++step) {
        const auto* b = static_cast<const T*>(p.b.from(at + step, column).data);
        for (int64_t j = 0; j < kWidth; ++j) strip[step][j] = j < width ? b[j * p.b.column_stride] : T{};
      }
      for (int64_t row = 0; row < p.m; ++row) {
        const auto* a = static_cast<const T*>(p.a.from(row, at).data);
        T* c = static_cast<T*>(p.c) + row * p.c_stride + column;
        Row sums{};
        if (at > 0 || bias != nullptr) std::copy_n(at > 0 ? c : bias + column, width, sums.begin());
        for (int64_t step = 0; step < depth; ++step) {
          const T factor = a[step * p.a.column_stride];
#pragma GCC unroll 16
          for (int64_t j = 0; j < kWidth; ++j) sums[j] += factor * strip[step][j];
        }
        std::copy_n(sums.begin(), width, c);
      }
    }
  }
}

}  // namespace

// Signed integers are multiplied as unsigned ones, which wrap and give the same bits.
void multiply_plainly(const MatrixProduct& product) {
  switch (product.a.dtype) {
    case DType::u8: return multiply<uint8_t>(product);
    case DType::u32:
    case DType::i32: return multiply<uint32_t>(product);
    case DType::i64: return multiply<uint64_t>(product);
    default: return multiply<double>(product);
  }
}

}  // namespace weft::detail::cpu
