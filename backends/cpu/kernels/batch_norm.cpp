#include <weft/backends/cpu/isa.h>
#include <weft/backends/cpu/kernels/batch_norm.h>
#include <weft/backends/cpu/kernels/blocks.h>
#include <weft/backends/cpu/threads.h>
#include <weft/core/host_memory.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/kernels/batch_norm.cpp"
#include <hwy/foreach_target.h>
#include <weft/backends/cpu/kernels/simd-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

/// What each column's elements are combined with. The last two are for dx.
enum Factor : uint8_t { center, scale, shift, offset, slope, factor_count };

/// Divides the data among tasks, by its shape alone, and holds the columns' factors and the tasks' sums.
/// Narrow rows are joined into lines of whole vectors, over which the factors repeat.
class Columns {
 public:
  explicit Columns(Rows rows)
      : width_(rows.width),
        elements_(rows.count * rows.width),
        line_(width_ < 4 * kLineFloats ? std::lcm(width_, 4 * kLineFloats) : width_),
        stride_(round_up(line_, kLineFloats)),
        grain_(line_ * round_up(std::max({ceil_div(16 << 10, line_), int64_t{32},
                                          ceil_div(elements_, line_ * kMostTasks)}),
                                kUnroll)),
        tasks_(ceil_div(elements_, grain_)),
        memory_((factor_count + 2 * tasks_) * stride_ * size_of(DType::f32)) {}

  void set(Factor factor, int64_t column, double value) {
    for (; column < line_; column += width_)
      memory_.data<float>()[factor * stride_ + column] = static_cast<float>(value);
  }

  /// Calls `body(index, factors, lanes)` for each vector of the data. `factors(f)` loads the vector's own.
  template <class Body>
  void for_each(const Body& body) const {
    parallel_for_ranges(elements_, grain_, [&](int64_t first, int64_t last) HWY_ATTR {
      const Body own = body;  // a copy stays in registers, whatever the stores may alias
      const Factors all = factors();
      for (const int64_t line = line_; first < last; first += line) {
        for_each_vector(std::min(line, last - first), [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
          own(first + i, all.from(i), lanes);
        });
      }
    });
  }

  /// Adds up, for `total`, the two vectors that `terms` returns when it is called like a `body`.
  template <class Terms>
  void sum(const Terms& terms) {
    parallel_for_ranges(elements_, grain_, [&](int64_t first, int64_t last) HWY_ATTR {
      float* sums = sums_of(first / grain_);
      std::fill_n(sums, 2 * stride_, 0.0F);
      for (; first + kUnroll * line_ <= last; first += kUnroll * line_)
        add_lines<kUnroll>(terms, first, line_, sums);
      for (; first < last; first += line_) add_lines<1>(terms, first, std::min(line_, last - first), sums);
    });
  }

  std::array<double, 2> total(int64_t column) const {
    std::array<double, 2> totals{};
    for (int64_t task = 0; task < tasks_; ++task) {
      for (int64_t i = column; i < line_; i += width_) {
        totals[0] += sums_of(task)[i];
        totals[1] += sums_of(task)[stride_ + i];
      }
    }
    return totals;
  }

 private:
  static constexpr int kUnroll = 4;
  static constexpr int64_t kMostTasks = 256;

  struct Factors {
    const float* data;
    int64_t stride;

    HWY_INLINE Factors from(int64_t column) const { return {data + column, stride}; }
    HWY_INLINE Floats operator()(Factor factor) const { return load(data + factor * stride); }
  };

  Factors factors() const { return {memory_.data<float>(), stride_}; }
  float* sums_of(int64_t task) const { return memory_.data<float>() + (factor_count + 2 * task) * stride_; }

  template <int kLines, class Terms>
  HWY_INLINE void add_lines(const Terms terms, int64_t first, int64_t length, float* sums) const {
    const Factors all = factors();
    for_each_vector(length, [&](int64_t i, auto lanes) WEFT_INLINE_LAMBDA {
      std::array<Floats, 2> both = terms(first + i, all.from(i), lanes);
#pragma GCC unroll 4
      for (int line = 1; line < kLines; ++line) {
        const std::array<Floats, 2> more = terms(first + line * length + i, all.from(i), lanes);
        both = {both[0] + more[0], both[1] + more[1]};
      }
      store(load(sums + i) + lanes.fill_rest(both[0], 0), sums + i);
      store(load(sums + all.stride + i) + lanes.fill_rest(both[1], 0), sums + all.stride + i);
    });
  }

  int64_t width_;
  int64_t elements_;
  int64_t line_;
  int64_t stride_;
  int64_t grain_;
  int64_t tasks_;
  HostBlock memory_;  // [factor_count + 2 * tasks, stride]
};

double inverse_deviation_of(const BatchNorm& norm, double variance) {
  return 1 / std::sqrt(variance + norm.eps);
}

/// Sets the factors that give y. Both passes call it on the same f32 values, so they agree on where y is 0.
void set_affine(Columns& columns, const BatchNorm& norm, int64_t column, float mean, float variance) {
  columns.set(center, column, mean);
  columns.set(scale, column, norm.weight[column] * inverse_deviation_of(norm, variance));
  columns.set(shift, column, norm.bias[column]);
}

/// The mean of a few rows from all over the data. Distances from it can be squared and summed in one pass
/// without the cancellation that a large common offset would cause.
float rough_mean(Rows rows, const float* x, int64_t column) {
  const int64_t samples = std::min<int64_t>(rows.count, 17);  // a prime: not the same pixel of each image
  double sum = 0;
  for (int64_t i = 0; i < samples; ++i)
    sum += x[(2 * i + 1) * rows.count / (2 * samples) * rows.width + column];
  return static_cast<float>(sum / static_cast<double>(samples));
}

}  // namespace

void batch_norm_forward(const BatchNorm& norm, const float* x, float* y, float* mean, float* variance) {
  Columns columns(norm.rows);
  for (int64_t i = 0; i < norm.rows.width; ++i) {
    mean[i] = rough_mean(norm.rows, x, i);
    columns.set(center, i, mean[i]);
  }
  columns.sum([x](int64_t i, auto factors, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats distance = lanes.load(x + i) - factors(center);
    return std::array{distance, distance * distance};
  });
  const auto count = static_cast<double>(norm.rows.count);
  for (int64_t i = 0; i < norm.rows.width; ++i) {
    const auto [sum, squares] = columns.total(i);
    mean[i] = static_cast<float>(mean[i] + sum / count);
    variance[i] = static_cast<float>(std::max((squares - sum * sum / count) / count, 0.0));
    set_affine(columns, norm, i, mean[i], variance[i]);
  }
  const float floor = norm.relu ? 0 : -kInfinity;
  columns.for_each([x, y, floor](int64_t i, auto factors, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats value = hn::MulAdd(lanes.load(x + i) - factors(center), factors(scale), factors(shift));
    lanes.store(hn::IfThenZeroElse(value < splat(floor), value), y + i);
  });
}

void batch_norm_backward(const BatchNorm& norm, const float* g, const float* x, const float* mean,
                         const float* variance, const BatchNormGradients& gradients) {
  Columns columns(norm.rows);
  for (int64_t i = 0; i < norm.rows.width; ++i) set_affine(columns, norm, i, mean[i], variance[i]);
  const float floor =
      norm.relu ? 0 : std::numeric_limits<float>::quiet_NaN();  // which nothing is at or below
  const auto read = [g, x, floor](int64_t i, auto factors, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats distance = lanes.load(x + i) - factors(center);
    const Floats y = hn::MulAdd(distance, factors(scale), factors(shift));
    return std::array{hn::IfThenZeroElse(y <= splat(floor), lanes.load(g + i)), distance};
  };
  columns.sum([read](int64_t i, auto factors, auto lanes) WEFT_INLINE_LAMBDA {
    const auto [cotangent, distance] = read(i, factors, lanes);
    return std::array{cotangent, cotangent * distance};
  });
  const auto count = static_cast<double>(norm.rows.count);
  for (int64_t i = 0; i < norm.rows.width; ++i) {
    const auto [sum, projection] = columns.total(i);
    const double inverse_deviation = inverse_deviation_of(norm, variance[i]);
    gradients.bias[i] = static_cast<float>(sum);
    gradients.weight[i] = static_cast<float>(projection * inverse_deviation);
    columns.set(offset, i, sum / count);
    columns.set(slope, i, projection * inverse_deviation * inverse_deviation / count);
  }
  columns.for_each([read, dx = gradients.x](int64_t i, auto factors, auto lanes) WEFT_INLINE_LAMBDA {
    const auto [cotangent, distance] = read(i, factors, lanes);
    lanes.store(hn::NegMulAdd(distance, factors(slope), cotangent - factors(offset)) * factors(scale),
                dx + i);
  });
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(batch_norm_forward);
HWY_EXPORT(batch_norm_backward);

void batch_norm_forward(const BatchNorm& norm, const float* x, float* y, float* mean, float* variance) {
  if (norm.rows.width > 0) WEFT_DISPATCH(batch_norm_forward)(norm, x, y, mean, variance);
}

void batch_norm_backward(const BatchNorm& norm, const float* g, const float* x, const float* mean,
                         const float* variance, const BatchNormGradients& gradients) {
  if (norm.rows.width > 0) WEFT_DISPATCH(batch_norm_backward)(norm, g, x, mean, variance, gradients);
}

}  // namespace weft::detail::cpu
#endif
