#include <weft/backends/cpu/kernels/matmul.h>
#include <weft/core/elements.h>
#include <weft/core/text.h>

#include <algorithm>
#include <array>

#include "configurations.h"

namespace weft::detail::cpu {
namespace {

/// Row-major or column-major, with `gap` unused elements after each run.
MatrixStrides strides(int64_t rows, int64_t columns, bool transposed, int64_t gap = 0) {
  return transposed ? MatrixStrides{.row = 1, .column = rows + gap} : MatrixStrides{.row = columns + gap};
}

int64_t offset(const Shape& batch, const MatrixStrides& strides, int64_t index, int64_t row, int64_t column) {
  int64_t result = row * strides.row + column * strides.column;
  for (int axis = batch.rank() - 1; axis >= 0; index /= batch[axis--]) {
    result += index % batch[axis] * strides.batch[axis];
  }
  return result;
}

/// Exactly the elements that the strides reach, so that a sanitizer sees any stray read.
int64_t extent(const Shape& batch, const MatrixStrides& strides, int64_t rows, int64_t columns) {
  const int64_t count = batch.elements();
  return count * rows * columns == 0 ? 0 : offset(batch, strides, count - 1, rows - 1, columns - 1) + 1;
}

template <class Sum, class T>
std::vector<Sum> expected_product(const Matmul& p, const std::vector<T>& a, const std::vector<T>& b,
                                  const T* bias) {
  std::vector<Sum> c;
  for (int64_t index = 0; index < p.batch.elements(); ++index) {
    for (int64_t i = 0; i < p.m; ++i) {
      for (int64_t j = 0; j < p.n; ++j) {
        const int64_t a_row = offset(p.batch, p.a, index, i, 0);
        const int64_t b_column = offset(p.batch, p.b, index, 0, j);
        Sum sum = bias == nullptr ? 0 : convert_element<Sum>(bias[j]);
        for (int64_t at = 0; at < p.k; ++at) {
          sum += convert_element<Sum>(a[a_row + at * p.a.column]) *
                 convert_element<Sum>(b[b_column + at * p.b.row]);
        }
        c.push_back(sum);
      }
    }
  }
  return c;
}

template <class To, class From>
std::vector<To> converted(const std::vector<From>& values) {
  std::vector<To> result(values.size());
  std::ranges::transform(values, result.begin(), convert_element<To, From>);
  return result;
}

void matmul(const Matmul& p, const void* a, const void* b, const void* bias, void* c) {
  MatmulKernel(p, bias != nullptr)(a, b, bias, c);
}

template <class T = float>
void check(const Matmul& p, bool with_bias, double tolerance = 1e-5) {
  SCOPED_TRACE(concat(p.batch, " m ", p.m, " n ", p.n, " k ", p.k, ", a by ", p.a.row, " and ", p.a.column,
                      ", b by ", p.b.row, " and ", p.b.column));
  const auto a = converted<T>(random_floats(extent(p.batch, p.a, p.m, p.k), 1));
  const auto b = converted<T>(random_floats(extent(p.batch, p.b, p.k, p.n), 2));
  const auto bias_values = converted<T>(random_floats(p.n, 3));
  const T* bias = with_bias ? bias_values.data() : nullptr;
  const Doubles expected = expected_product<double>(p, a, b, bias);
  in_every_configuration([&]() -> std::vector<Floats> {
    auto c = converted<T>(unwritten(expected.size()));
    matmul(p, a.data(), b.data(), bias, c.data());
    const Floats actual = converted<float>(c);
    EXPECT_TRUE(close(actual, expected, tolerance + 2e-8 * static_cast<double>(p.k)));
    if (active_isa() == Isa::portable) return {};  // oneDNN's sums follow the thread count
    return {actual};
  });
}

template <class T = float>
void check_layouts(int64_t m, int64_t n, int64_t k, DType dtype = DType::f32, double tolerance = 1e-5) {
  for (int layout = 0; layout < 4; ++layout) {
    const int64_t gap = (m + layout) % 2 * 3;
    check<T>({.dtype = dtype,
              .m = m,
              .n = n,
              .k = k,
              .a = strides(m, k, layout / 2 == 1, gap),
              .b = strides(k, n, layout % 2 == 1, gap)},
             (n + layout) % 3 != 0, tolerance);
  }
}

TEST(Matmul, HandlesEveryRemainderOfATile) {
  for (const int64_t m : {1, 2, 3, 4, 5, 6, 7, 8, 13}) {
    for (const int64_t n : {1, 3, 8, 16, 21, 33, 48, 64, 77}) check_layouts(m, n, 1 + (m * n) % 37);
  }
}

TEST(Matmul, CrossesBlocksAndThreads) {
  check_layouts(150, 70, 800);
  check_layouts(131, 900, 40);
  check_layouts(200, 64, 128);
}

TEST(Matmul, StreamsALargeOperandPastASmallOne) {
  for (const int64_t m : {1, 3, 6, 19}) check_layouts(m, 600, 790);
  check_layouts(2, 4200, 40);
  check_layouts(900, 1, 300);
  check_layouts(900, 4, 300);
  check_layouts(1, 1, 9000);
  check_layouts(500, 400, 1);
}

TEST(Matmul, EmptySizesGiveNothingOrTheBias) {
  check_layouts(0, 4, 5);
  check_layouts(3, 0, 5);
  check_layouts(3, 4, 0);
  check({.batch = {0}, .m = 2, .n = 2, .k = 2, .a = {{4}, 2, 1}, .b = {{4}, 2, 1}}, true);
}

TEST(Matmul, FollowsBatchStrides) {
  constexpr int64_t kM = 9, kN = 20, kK = 33;
  const std::array a_strides{Shape{3 * kM * kK, kM * kK}, Shape{kM * kK, 0}, Shape{kM * kK, 2 * kM * kK}};
  const std::array b_strides{Shape{0, 0}, Shape{kK * kN, 0}, Shape{0, kK * kN}};
  for (const Shape& a : a_strides) {
    for (const Shape& b : b_strides) {
      check({.batch = {2, 3}, .m = kM, .n = kN, .k = kK, .a = {a, kK, 1}, .b = {b, 1, kK}}, true);
      check({.batch = {2, 3}, .m = kM, .n = 1, .k = kK, .a = {a, 1, kM}, .b = {b, 1, 0}}, false);
      check({.batch = {2, 3}, .m = 1, .n = kN, .k = kK, .a = {a, 0, 1}, .b = {b, kN, 1}}, true);
    }
  }
  check({.batch = {400}, .m = 5, .n = 7, .k = 6, .a = {{30}, 6, 1}, .b = {{42}, 7, 1}}, false);
  check({.batch = {2}, .m = 70, .n = 80, .k = 90, .a = {{6300}, 90, 1}, .b = {{7200}, 80, 1}}, true);
}

TEST(Matmul, ReadsBroadcastRowsAndColumns) {
  check({.m = 70, .n = 80, .k = 130, .a = {.row = 0, .column = 1}, .b = {.row = 1, .column = 0}}, false);
  check({.m = 70, .n = 80, .k = 130, .a = {.row = 1, .column = 0}, .b = {.row = 0, .column = 1}}, false);
}

TEST(Matmul, RoundsHalvesOnlyOnce) {
  for (const auto& [m, n, k] :
       {std::array{1, 70, 500}, {1, 1301, 403}, {70, 2, 500}, {13, 21, 900}, {530, 37, 19}}) {
    check_layouts<BFloat16>(m, n, k, DType::bf16, 0x1p-8);
    check_layouts<Float16>(m, n, k, DType::f16, 0x1p-11);
  }
}

// Large enough for bf16 arithmetic where the processor has it. Every sum of these operands is exact in f32,
// so in whatever order it is taken, rounding it once gives the same bits.
TEST(Matmul, RoundsLargeBf16ProductsOnlyOnce) {
  const auto sixteenths = [](int64_t count, uint32_t seed) {
    Floats values = random_floats(count, seed, 16);
    for (float& value : values) value = std::round(value) / 16;
    return converted<BFloat16>(values);
  };
  const auto check_exactly = [&](const Matmul& p, bool with_bias) {
    const auto a = sixteenths(extent(p.batch, p.a, p.m, p.k), 1);
    const auto b = sixteenths(extent(p.batch, p.b, p.k, p.n), 2);
    const auto bias_values = sixteenths(p.n, 3);
    const BFloat16* bias = with_bias ? bias_values.data() : nullptr;
    const auto expected = converted<double>(converted<BFloat16>(expected_product<float>(p, a, b, bias)));
    in_every_configuration([&] {
      auto c = converted<BFloat16>(unwritten(expected.size()));
      matmul(p, a.data(), b.data(), bias, c.data());
      EXPECT_TRUE(close(converted<float>(c), expected, 0)) << "m " << p.m << ", a by " << p.a.row;
      return std::vector<Floats>{};
    });
  };

  for (const auto& [m, n, k] : {std::array{301, 277, 203}, {65, 67, 3901}}) {
    for (int layout = 0; layout < 4; ++layout) {
      const int64_t gap = (k / 4 + layout) % 2 * 3;
      check_exactly({DType::bf16,
                     {},
                     m,
                     n,
                     k,
                     strides(m, k, layout / 2 == 1, gap),
                     strides(k, n, layout % 2 == 1, gap)},
                    layout % 3 != 0);
    }
  }
  check_exactly({DType::bf16, {2}, 256, 256, 256, {{1 << 16}, 256, 1}, {{1 << 16}, 1, 256}}, true);
  check_exactly({DType::bf16, {}, 256, 256, 256, {.row = 0, .column = 1}, {.row = 1, .column = 0}}, false);
}

template <class T>
void check_every_half(DType dtype) {
  constexpr int64_t kCount = 1 << 16;
  const T factor = T::from(1.5F);  // half of the products are ties
  std::vector<T> b(kCount);
  Doubles expected(kCount);
  for (int64_t i = 0; i < kCount; ++i) {
    b[i].bits = static_cast<uint16_t>(i);
    expected[i] = T::from(factor.widen() * b[i].widen()).widen();
  }
  in_every_configuration([&] {
    std::vector<T> c(kCount);
    matmul({.dtype = dtype, .m = 1, .n = kCount, .k = 1}, &factor, b.data(), nullptr, c.data());
    EXPECT_TRUE(close(converted<float>(c), expected, 0));
    return std::vector<Floats>{};
  });
}

TEST(Matmul, RoundsHalvesAsCastDoes) {
  check_every_half<BFloat16>(DType::bf16);
  check_every_half<Float16>(DType::f16);
}

TEST(Matmul, KeepsThePrecisionOfF64) {
  const Doubles a{1 + 0x1p-40, 2};
  const Doubles b{3, -1.5};
  double c = 0;
  matmul({.dtype = DType::f64, .m = 1, .n = 1, .k = 2, .a = {.row = 2}, .b = {.row = 1}}, a.data(), b.data(),
         nullptr, &c);
  EXPECT_EQ(c, 3 * 0x1p-40);
  check_layouts<double>(70, 37, 300, DType::f64);
}

template <class T>
void check_wrapping() {
  const Matmul p{.dtype = dtype_of<T>,
                 .m = 50,
                 .n = 37,
                 .k = 300,
                 .a = strides(50, 300, false),
                 .b = strides(300, 37, true)};
  std::mt19937_64 generator(4);
  std::vector<T> values(p.m * p.k);
  for (T& value : values) value = static_cast<T>(generator());
  std::vector<T> c(p.m * p.n);
  matmul(p, values.data(), values.data(), values.data(), c.data());
  EXPECT_EQ(c, converted<T>(expected_product<uint64_t>(p, values, values, values.data())));
}

TEST(Matmul, IntegersWrap) {
  check_wrapping<uint8_t>();
  check_wrapping<uint32_t>();
  check_wrapping<int32_t>();
  check_wrapping<int64_t>();
}

}  // namespace
}  // namespace weft::detail::cpu
