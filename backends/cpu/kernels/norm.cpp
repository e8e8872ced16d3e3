#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/blocks.h>
#include <weft/backends/cpu/kernels/norm.h>
#include <weft/backends/cpu/threads.h>
#include <weft/core/host_memory.h>

#include <algorithm>
#include <array>
#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/kernels/norm.cpp"
#include <hwy/foreach_target.h>
#include <weft/backends/cpu/kernels/rows-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

/// The mean is kept as `rough_mean + correction`: when it dwarfs the spread, one f32 cannot hold it to
/// the precision that the differences from it need.
struct Statistics {
  float rough_mean = 0;
  float correction = 0;
  float inverse_deviation = 0;

  HWY_INLINE Floats normalize(Floats x) const {
    return (x - splat(rough_mean) - splat(correction)) * splat(inverse_deviation);
  }
};

constexpr int64_t kGroup = 8;

/// Measures up to `kGroup` rows a stage at a time. One row alone is a long chain of sums, a square root
/// and a division, each waiting for the last.
HWY_NOINLINE std::array<Statistics, kGroup> measure(const Norm& norm, const float* x, int64_t count) {
  const int64_t width = norm.rows.width;
  const float share = 1 / static_cast<float>(width);
  std::array<Statistics, kGroup> group;
  std::array<std::array<float, 2>, kGroup> moments;
  for (int64_t row = 0; norm.centered && row < count; ++row) {
    group[row].rough_mean = share * row_sum(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
                              return lanes.load(x + row * width + i);
                            });
  }
  for (int64_t row = 0; row < count; ++row) {
    moments[row] = row_sums<2>(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
      const Floats difference = lanes.load(x + row * width + i) - splat(group[row].rough_mean);
      return std::array{difference, difference * difference};
    });
  }
  for (int64_t row = 0; row < count; ++row) {
    const auto [sum, squares] = moments[row];
    const float correction = norm.centered ? share * sum : 0;
    group[row].correction = correction;
    group[row].inverse_deviation =
        1 / std::sqrt(std::max(share * squares - correction * correction, 0.0F) + norm.eps);
  }
  return group;
}

/// Calls `body(offset, statistics)` for each row.
template <class Body>
HWY_INLINE void for_each_measured_row(const Norm& norm, const float* x, int64_t first, int64_t last,
                                      const Body& body) {
  const int64_t width = norm.rows.width;
  const int64_t step = width <= 512 ? kGroup : 1;  // a group must stay in the first-level cache
  for (; first < last; first += step) {
    const int64_t count = std::min(step, last - first);
    const std::array group = measure(norm, x + first * width, count);
    for (int64_t i = 0; i < count; ++i) body((first + i) * width, group[i]);
  }
}

}  // namespace

void normalize_rows(const Norm norm, int64_t first, int64_t last, const float* x, const float* weight,
                    const float* bias, float* y) {
  for_each_measured_row(norm, x, first, last, [=](int64_t row, Statistics statistics) WEFT_INLINE_LAMBDA {
    for_each_vector(norm.rows.width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
      Floats values = statistics.normalize(lanes.load(x + row + i));
      if (weight != nullptr) values *= lanes.load(weight + i);
      if (bias != nullptr) values += lanes.load(bias + i);
      lanes.store(values, y + row + i);
    });
  });
}

/// Adds these rows' shares to `dweight` and `dbias`, which are both null or neither.
void differentiate_rows(const Norm norm, int64_t first, int64_t last, const float* g, const float* x,
                        const float* weight, float* dx, float* dweight, float* dbias) {
  const int64_t width = norm.rows.width;
  const float share = 1 / static_cast<float>(width);
  for_each_measured_row(norm, x, first, last, [=](int64_t row, Statistics statistics) WEFT_INLINE_LAMBDA {
    const auto weighted = [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
      return weight == nullptr ? lanes.load(g + row + i) : lanes.load(g + row + i) * lanes.load(weight + i);
    };
    const auto [sum, projection] = row_sums<2>(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
      const Floats normalized = statistics.normalize(lanes.load(x + row + i));
      const Floats cotangent = lanes.load(g + row + i);
      const Floats scaled = weighted(i, lanes);
      if (dweight != nullptr) {
        lanes.store(hn::MulAdd(cotangent, normalized, lanes.load(dweight + i)), dweight + i);
        lanes.store(cotangent + lanes.load(dbias + i), dbias + i);
      }
      return std::array{scaled, scaled * normalized};
    });
    if (dx == nullptr) return;
    const Floats along_ones = splat(norm.centered ? share * sum : 0);
    const Floats along_row = splat(share * projection);
    for_each_vector(width, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
      const Floats normalized = statistics.normalize(lanes.load(x + row + i));
      const Floats rest = hn::NegMulAdd(normalized, along_row, weighted(i, lanes) - along_ones);
      lanes.store(rest * splat(statistics.inverse_deviation), dx + row + i);
    });
  });
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(normalize_rows);
HWY_EXPORT(differentiate_rows);

void norm_forward(const Norm& norm, const float* x, const float* weight, const float* bias, float* y) {
  const auto kernel = WEFT_DISPATCH(normalize_rows);
  parallel_for_ranges(norm.rows.count, norm.rows.per_task(),
                      [&](int64_t first, int64_t last) { kernel(norm, first, last, x, weight, bias, y); });
}

void norm_backward(const Norm& norm, const float* g, const float* x, const float* weight, float* dx,
                   float* dweight, float* dbias) {
  const auto kernel = WEFT_DISPATCH(differentiate_rows);
  const Rows rows = norm.rows;
  if (dweight == nullptr && dbias == nullptr) {
    parallel_for_ranges(rows.count, rows.per_task(), [&](int64_t first, int64_t last) {
      kernel(norm, first, last, g, x, weight, dx, nullptr, nullptr);
    });
    return;
  }

  // Each task sums its own rows, and the tasks' sums are added in order. Only the shape decides the tasks.
  constexpr int64_t kFewestRows = 32;
  constexpr int64_t kMostTasks = 256;
  const int64_t grain = std::max({rows.per_task(), kFewestRows, ceil_div(rows.count, kMostTasks)});
  const int64_t tasks = ceil_div(rows.count, grain);
  const int64_t stride = round_up(rows.width, kLineFloats);
  const HostBlock block(tasks * 2 * stride * size_of(DType::f32));
  auto* partial = block.data<float>();  // [tasks, 2, stride]
  parallel_for_ranges(rows.count, grain, [&](int64_t first, int64_t last) {
    float* own = partial + first / grain * 2 * stride;
    std::fill_n(own, 2 * stride, 0.0F);
    kernel(norm, first, last, g, x, weight, dx, own, own + stride);
  });
  if (dweight != nullptr) sum_rows(partial, tasks, 2 * stride, rows.width, dweight);
  if (dbias != nullptr) sum_rows(partial + stride, tasks, 2 * stride, rows.width, dbias);
}

}  // namespace weft::detail::cpu
#endif
