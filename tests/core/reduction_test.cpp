#include "core/execution.h"

namespace weft::test {
namespace {

TEST_ON_EACH_DEVICE(Reductions, ReduceTheAxesNamed) {
  const Tensor x = counting({2, 3, 2});
  EXPECT_THAT(sum(x), IsTensor(f32, {}, {66}));
  EXPECT_THAT(sum(x, 1), IsTensor(f32, {2, 2}, {6, 9, 24, 27}));
  EXPECT_THAT(sum(x, {-1, 0}), IsTensor(f32, {3}, {14, 22, 30}));
  EXPECT_THAT(sum(x, {0, 1}, true), IsTensor(f32, {1, 1, 2}, {30, 36}));
  EXPECT_THAT(sum(x, {}), IsExactly(x));
  EXPECT_THAT(sum(full({}, 3.0)), IsTensor(f32, {}, {3}));
  EXPECT_THAT(prod(x, -1), IsTensor(f32, {2, 3}, {0, 6, 20, 42, 72, 110}));
  EXPECT_THAT(max(x, {0, 2}), HasValues({7, 9, 11}));
  EXPECT_THAT(min(x, 1, true), IsTensor(f32, {2, 1, 2}, {0, 1, 6, 7}));
  EXPECT_THAT(any(x < 1, {1, 2}), IsTensor(bool_, {2}, {1, 0}));
  EXPECT_THAT(all(x, {1, 2}), IsTensor(bool_, {2}, {0, 1}));
}

TEST_ON_EACH_DEVICE(Reductions, WidenOnlyTheNarrowIntegers) {
  EXPECT_THAT(sum(ones({300}, bool_)), IsTensor(i64, {}, {300}));
  EXPECT_THAT(sum(full({2}, 200, u8)), IsTensor(i64, {}, {400}));
  EXPECT_THAT(prod(full({2}, 200, u8)), IsTensor(i64, {}, {40'000}));
  EXPECT_THAT(cumsum(full({2}, 200, u8), 0), IsTensor(i64, {2}, {200, 400}));
  EXPECT_THAT(sum(full({2}, 2'000'000'000)), IsTensor(i32, {}, {4e9 - 0x1p32}));
  EXPECT_THAT(mean(full({2}, 2'000'000'000)), IsTensor(f32, {}, {2e9}));
  for (const DType dtype : kAllDTypes) {
    EXPECT_THAT(max(make(dtype, {0, 1, 0})), IsTensor(dtype, {}, {1}));
    EXPECT_THAT(min(make(dtype, {1, 1, 1})), IsTensor(dtype, {}, {1}));
  }
}

TEST_ON_EACH_DEVICE(Reductions, GiveMoments) {
  const Tensor x = tensor<int32_t>({1, 2, 3, 4, 2, 2, 2, 2}, {2, 4});
  EXPECT_THAT(mean(x, 1), IsTensor(f32, {2}, {2.5, 2}));
  EXPECT_THAT(var(x, 1), HasValues({1.25, 0}));
  EXPECT_THAT(var(x, 1, true, 1), IsTensor(f32, {2, 1}, {5.0 / 3, 0}));
  EXPECT_THAT(stddev(x, 0), HasValues({0.5, 0, 0.5, 1}));
  EXPECT_THAT(var(make(f32, {10'001, 10'002, 10'003, 10'004})), HasValues({1.25}));
  EXPECT_THAT(stddev(make(f16, {-1000, 1000})), IsTensor(f16, {}, {1000}));
  EXPECT_THAT(var(ones({1}), 0, false, 1), HasValues({kNan}));
}

TEST_ON_EACH_DEVICE(Reductions, LogSumExpNeverOverflows) {
  EXPECT_THAT(logsumexp(make(f32, {2, 3}, {1, 2, 4, -1, 0.5, 0}), 1), HasValues({4.169846, 1.1041306}));
  const Tensor x = make(f32, {6, 2}, {1000, 1000, -1000, -1000, -kInf, 3, -kInf, -kInf, kInf, 0, kNan, 0});
  EXPECT_THAT(logsumexp(x, 1), HasValues({1000.693147, -999.306853, 3, -kInf, kInf, kNan}));
}

TEST_ON_EACH_DEVICE(Reductions, PropagateNanFromAnyPosition) {
  const Tensor x = where(eye(37, bool_), kNan, ones({}));
  const std::vector<double> all_nan(37, kNan);
  for (const int axis : {0, 1}) {
    EXPECT_THAT(max(x, axis), HasValues(all_nan));
    EXPECT_THAT(min(x, axis), HasValues(all_nan));
    EXPECT_THAT(argmax(x, axis), IsExactly(arange(37, i64)));
    EXPECT_THAT(argmin(x, axis), IsExactly(arange(37, i64)));
  }
  EXPECT_THAT(max(full({37}, -kInf)), HasValues({-kInf}));
  EXPECT_THAT(sum(make(f32, {kInf, 1, 2})), HasValues({kInf}));
  EXPECT_THAT(all(make(f32, {kNan, 0.5})), HasValues({1}));
}

TEST_ON_EACH_DEVICE(Reductions, GiveTheirIdentityOverAnEmptyAxis) {
  const Tensor x = zeros({2, 0});
  EXPECT_THAT(sum(x, 1), HasValues({0, 0}));
  EXPECT_THAT(prod(x, 1), HasValues({1, 1}));
  EXPECT_THAT(any(x, 1), HasValues({0, 0}));
  EXPECT_THAT(all(x, 1), HasValues({1, 1}));
  EXPECT_THAT(mean(x, 1), HasValues({kNan, kNan}));
  EXPECT_THAT(var(x, 1), HasValues({kNan, kNan}));
  EXPECT_THAT(logsumexp(x, 1), HasValues({-kInf, -kInf}));
  EXPECT_THAT(max(x, 0), HasType(f32, {0}));
  EXPECT_THAT(argmax(x, 0), HasType(i64, {0}));
  EXPECT_THAT(cumsum(x, 1), HasType(f32, {2, 0}));
}

TEST_ON_EACH_DEVICE(Reductions, CumsumRunsAlongAnyAxis) {
  EXPECT_THAT(cumsum(counting({2, 3}), 1), IsTensor(f32, {2, 3}, {0, 1, 3, 3, 7, 12}));
  EXPECT_THAT(cumsum(counting({3, 2}, i32), 0), IsTensor(i32, {3, 2}, {0, 1, 2, 4, 6, 9}));
}

TEST(Reductions, HalvesAccumulateInF32AlongEveryAxis) {
  constexpr int64_t kCount = 4096;  // a running sum of ones stalls at 256 in bf16 and at 2048 in f16
  for (const DType dtype : {bf16, f16}) {
    for (const int axis : {0, 1}) {
      SCOPED_TRACE(detail::concat(dtype, " along axis ", axis));
      const Shape shape = Shape{2, 2}.with(axis, kCount);
      const auto gives = [&](const Expression& f, double value, const Shape& result = {2}) {
        return always_gives(f, {ones(shape, dtype)},
                            IsClose(full(result, value, dtype), Tolerance{0, 0x1p-8}));
      };
      const auto rows = [&](const TensorList& in) { return moveaxis(in[0], axis, -1); };
      using In = const TensorList&;
      EXPECT_TRUE(gives([&](In in) { return sum(in[0], axis); }, kCount));
      EXPECT_TRUE(gives([&](In in) { return sum(transpose(in[0]), 1 - axis); }, kCount));
      EXPECT_TRUE(gives([&](In in) { return mean(in[0] * 32, axis); }, 32));
      EXPECT_TRUE(gives([&](In in) { return logsumexp(in[0], axis); }, 1 + std::log(kCount)));
      EXPECT_TRUE(gives([&](In in) { return max(cumsum(in[0], axis), axis); }, kCount));
      EXPECT_TRUE(gives([&](In in) { return softmax(in[0], axis); }, 1.0 / kCount, shape));
      EXPECT_TRUE(gives([&](In in) { return log_softmax(in[0], axis); }, -std::log(kCount), shape));
      EXPECT_TRUE(gives([&](In in) { return rms_norm(rows(in)); }, 1, {2, kCount}));
      EXPECT_TRUE(gives([&](In in) { return matmul(rows(in), rows(in)[0]); }, kCount));
      EXPECT_TRUE(gives([&](In in) { return einsum("ij->i", rows(in)); }, kCount));
      EXPECT_TRUE(
          gives([&](In in) { return scatter_add(zeros({2, 1}, dtype), zeros({kCount}, i32), rows(in), 1); },
                kCount, {2, 1}));

      // The sums that gradient rules make: of a broadcast operand, and of repeated rows.
      const auto gradient = [&](const Expression& loss) -> Expression {
        return [=](In in) { return gradient_of(loss)({zeros({2}, dtype), in[0]}).front(); };
      };
      EXPECT_TRUE(gives(gradient([&](In in) { return sum(expand_dims(in[0], axis) * in[1]); }), kCount));
      EXPECT_TRUE(gives(gradient([&](In in) { return sum(in[0][tile(arange(2), {kCount})]); }), kCount));
    }
  }
}

TEST(Reductions, LongSumsStayAccurate) {
  // A running f32 sum of these is off by 4%.
  constexpr int64_t kCount = int64_t{1} << 22;
  constexpr Tolerance kTolerance{0, 2e-6};
  constexpr double kTotal = 0.1F * static_cast<double>(kCount);
  const Tensor x = full({kCount}, 0.1);
  const Function sums = [](const TensorList& in) -> TensorList {
    return {sum(in[0]), 2 * sum(reshape(in[0], {2, -1}), 1), 2 * sum(reshape(in[0], {-1, 2}), 0),
            64 * sum(reshape(in[0], {-1, 64}), 0), cumsum(in[0], 0)[-1]};
  };
  on_each_isa([&] {
    for (const Execution execution : kCpuExecutions) {
      for (const Tensor& total : run(execution, sums, {x})) {
        EXPECT_THAT(total, IsClose(full_like(total, kTotal), kTolerance)) << to_string(execution);
      }
    }
  });
}

TEST(Reductions, CountMoreElementsThanFitIn32Bits) {
  constexpr int64_t kSide = (int64_t{1} << 16) + 1;
  const Function count = [](const TensorList& in) -> TensorList {
    const Tensor square = broadcast_to(in[0], {kSide, kSide});
    return {sum(square), arange(kSide * kSide, i64)[Slice{-2}], square[{-1, -1}]};
  };
  const TensorList results = run(Execution::compiled, count, {ones({kSide})});
  EXPECT_THAT(results[0], HasValues({kSide * kSide}));
  EXPECT_THAT(results[1], HasValues({kSide * kSide - 2, kSide * kSide - 1}));
  EXPECT_THAT(results[2], HasValues({1}));
}

TEST_ON_EACH_DEVICE(Sorting, IsStableBothWaysWithNanLargest) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = make(dtype, {2, kNan, 0, -kInf, 2, -0.0, -kNan, kInf});
    EXPECT_THAT(argsort(x), IsTensor(i64, {8}, {3, 2, 5, 0, 4, 7, 1, 6}));
    EXPECT_THAT(argsort(x, 0, SortOrder::descending), HasValues({1, 6, 7, 0, 4, 2, 5, 3}));
    EXPECT_THAT(sort(x), IsTensor(dtype, {8}, {-kInf, 0, 0, 2, 2, kInf, kNan, kNan}));
  }
  EXPECT_THAT(argsort(zeros({1000}), 0, SortOrder::descending), IsExactly(arange(1000, i64)));
}

TEST_ON_EACH_DEVICE(Sorting, WorksAlongAnyAxis) {
  const Tensor x = tensor<int32_t>({3, -1, 2, 0, 5, 2}, {2, 3});
  EXPECT_THAT(sort(x), HasValues({-1, 2, 3, 0, 2, 5}));
  EXPECT_THAT(sort(x, 0, SortOrder::descending), HasValues({3, 5, 2, 0, -1, 2}));
  EXPECT_THAT(argsort(x, 0), HasValues({1, 0, 0, 0, 1, 1}));
  EXPECT_THAT(sort(zeros({2, 0})), HasType(f32, {2, 0}));
  EXPECT_THAT(sort(tensor<bool>({true, false})), IsTensor(bool_, {2}, {0, 1}));

  const auto [values, indices] = top_k(x, 2);
  EXPECT_THAT(values, IsTensor(i32, {2, 2}, {3, 2, 5, 2}));
  EXPECT_THAT(indices, IsTensor(i64, {2, 2}, {0, 2, 1, 2}));
  EXPECT_THAT(top_k(x, 1, 0).indices, IsTensor(i64, {1, 3}, {0, 1, 0}));
  EXPECT_THAT(top_k(x, 0).values, HasType(i32, {2, 0}));
}

TEST_ON_EACH_DEVICE(Sorting, ArgExtremesPickTheFirst) {
  const Tensor x = tensor<float>({1, 7, 7, 0, 0, 7}, {2, 3});
  EXPECT_THAT(argmax(x), IsTensor(i64, {}, {1}));
  EXPECT_THAT(argmin(x), IsTensor(i64, {}, {3}));
  EXPECT_THAT(argmax(x, 0), IsTensor(i64, {3}, {0, 0, 0}));
  EXPECT_THAT(argmin(x, -1, true), IsTensor(i64, {2, 1}, {0, 0}));
  EXPECT_THAT(argmin(make(f32, {-kInf, kNan, kNan})), HasValues({1}));
  EXPECT_THAT(argmax(make(f32, {-kInf, -kInf})), HasValues({0}));
  EXPECT_THAT(argmax(tensor<bool>({false, true, true})), HasValues({1}));
}

}  // namespace
}  // namespace weft::test
