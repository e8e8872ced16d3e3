#include <numbers>

#include "core/execution.h"

// Expected values are worked out by hand, or are those of NumPy and PyTorch in f64.
namespace weft::test {
namespace {

using ::testing::ElementsAre;

constexpr int32_t kLowestI32 = std::numeric_limits<int32_t>::min();
constexpr int32_t kLargestI32 = std::numeric_limits<int32_t>::max();
constexpr int64_t kLowestI64 = std::numeric_limits<int64_t>::min();
constexpr int64_t kLargestI64 = std::numeric_limits<int64_t>::max();

TEST_ON_EACH_DEVICE(Broadcasting, AlignsShapesFromTheRight) {
  const Tensor column = tensor<float>({10, 20}, {2, 1});
  const Tensor row = tensor<float>({1, 2, 3});
  EXPECT_THAT(column + row, IsTensor(f32, {2, 3}, {11, 12, 13, 21, 22, 23}));
  EXPECT_THAT(row - full({}, 1.0), IsTensor(f32, {3}, {0, 1, 2}));
  EXPECT_THAT(counting({2, 1, 2}) * column, IsTensor(f32, {2, 2, 2}, {0, 10, 0, 20, 20, 30, 40, 60}));
  EXPECT_THAT(column + zeros({0}), HasType(f32, {2, 0}));
}

TEST_ON_EACH_DEVICE(Arithmetic, DivisionOfIntegersIsTrueDivision) {
  EXPECT_THAT(tensor<int32_t>({1, -7, 1}) / tensor<int32_t>({2, 2, 0}),
              IsTensor(f32, {3}, {0.5, -3.5, kInf}));
  EXPECT_THAT(tensor<uint8_t>({3}) / 300, IsTensor(f32, {1}, {0.01}));
  EXPECT_THAT(reciprocal(tensor<int32_t>({4})), IsTensor(f32, {1}, {0.25}));
}

TEST_ON_EACH_DEVICE(Arithmetic, FloorDivisionIsPythons) {
  for (const DType dtype : {i32, i64, bf16, f32, f64}) {
    const Tensor a = make(dtype, {7, -7, 7, -7, 6, 0});
    const Tensor b = make(dtype, {2, 2, -2, -2, -3, 5});
    EXPECT_THAT(floor_divide(a, b), IsTensor(dtype, {6}, {3, -4, -4, 3, -2, 0}));
    EXPECT_THAT(remainder(a, b), IsTensor(dtype, {6}, {1, 1, -1, -1, 0, 0}));
  }
  EXPECT_THAT(floor_divide(7, tensor<int32_t>({2, 0})), IsTensor(i32, {2}, {3, 0}));
  EXPECT_THAT(remainder(7, tensor<int32_t>({2, 0})), IsTensor(i32, {2}, {1, 0}));
  EXPECT_THAT(floor_divide(tensor<uint32_t>({4'000'000'001U}), 2), IsTensor(u32, {1}, {2e9}));
  EXPECT_EQ(floor_divide(tensor<int32_t>({kLowestI32}), -1).item<int32_t>(), kLowestI32);
  EXPECT_EQ(remainder(tensor<int64_t>({kLowestI64}), -1).item<int64_t>(), 0);

  // 0.1 is a little more than a tenth in f32.
  const Tensor a = make(f32, {1, -1, 1, -1, 0, kInf, 1, 5.5});
  const Tensor b = make(f32, {kInf, kInf, 0, 0, 0, 2, 0.1, -2});
  EXPECT_THAT(floor_divide(a, b), HasValues({0, -1, kInf, -kInf, kNan, kNan, 9, -3}));
  EXPECT_THAT(remainder(a, b), HasValues({1, kInf, kNan, kNan, kNan, kNan, 0.09999999, -0.5}));
}

TEST_ON_EACH_DEVICE(Arithmetic, IntegersWrap) {
  EXPECT_THAT(tensor<uint8_t>({250, 3}) + 10, HasValues({4, 13}));
  EXPECT_THAT(tensor<uint8_t>({250, 3}) + 10 < 5, HasValues({1, 0}));
  EXPECT_THAT(-tensor<uint8_t>({1, 0}), HasValues({255, 0}));
  EXPECT_THAT(tensor<uint32_t>({0}) - 1, HasValues({4'294'967'295}));
  EXPECT_THAT(tensor<int32_t>({kLargestI32}) + 1, HasValues({kLowestI32}));
  EXPECT_THAT(abs(tensor<int32_t>({kLowestI32, -4})), HasValues({kLowestI32, 4}));
  EXPECT_EQ((tensor<int64_t>({kLargestI64}) * 2).item<int64_t>(), -2);
}

TEST_ON_EACH_DEVICE(Arithmetic, ExtremesPropagateNan) {
  const Tensor a = make(f32, {1, 5, kNan, 2, -kInf});
  const Tensor b = make(f32, {3, 4, 0, kNan, kInf});
  EXPECT_THAT(maximum(a, b), HasValues({3, 5, kNan, kNan, kInf}));
  EXPECT_THAT(minimum(a, b), HasValues({1, 4, kNan, kNan, -kInf}));
  EXPECT_THAT(maximum(2, a), HasValues({2, 5, kNan, 2, 2}));
  EXPECT_THAT(minimum(2, a), HasValues({1, 2, kNan, 2, -kInf}));
  EXPECT_THAT(clip(a, 1.5, 3), HasValues({1.5, 3, kNan, 2, 1.5}));
  EXPECT_THAT(clip(tensor<int32_t>({-5, 1, 5}), 0, tensor<int32_t>({2})), IsTensor(i32, {3}, {0, 1, 2}));
  EXPECT_THAT(clip(tensor<float>({0, 9}), 5, 2), HasValues({2, 2}));
}

TEST_ON_EACH_DEVICE(Arithmetic, RoundsAndTakesSigns) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = make(dtype, {-2.5, -1.5, -0.25, 0, 0.5, 1.75, kInf, kNan});
    EXPECT_THAT(floor(x), IsTensor(dtype, {8}, {-3, -2, -1, 0, 0, 1, kInf, kNan}));
    EXPECT_THAT(ceil(x), IsTensor(dtype, {8}, {-2, -1, 0, 0, 1, 2, kInf, kNan}));
    EXPECT_THAT(round(x), IsTensor(dtype, {8}, {-2, -2, 0, 0, 0, 2, kInf, kNan}));
    EXPECT_THAT(sign(x), IsTensor(dtype, {8}, {-1, -1, -1, 0, 1, 1, 1, kNan}));
    EXPECT_THAT(abs(x), IsTensor(dtype, {8}, {2.5, 1.5, 0.25, 0, 0.5, 1.75, kInf, kNan}));
    EXPECT_THAT(square(x), IsTensor(dtype, {8}, {6.25, 2.25, 0.0625, 0, 0.25, 3.0625, kInf, kNan}));
  }
  EXPECT_THAT(round(make(f32, {8'388'609, 0.49999997, 1e30})), IsExactly(make(f32, {8'388'609, 0, 1e30})));
  EXPECT_THAT(floor(tensor<int32_t>({kLargestI32})), IsTensor(i32, {1}, {kLargestI32}));
  EXPECT_THAT(sign(tensor<int32_t>({-9, 0, 9})), IsTensor(i32, {3}, {-1, 0, 1}));
  EXPECT_THAT(sign(tensor<uint8_t>({0, 200})), IsTensor(u8, {2}, {0, 1}));
}

TEST_ON_EACH_DEVICE(Cast, FloatsTruncateAndSaturate) {
  for (const DType dtype : {bf16, f32, f64}) {
    const Tensor x = make(dtype, {-1.75, 1.75, 1e30, -1e30, kInf, kNan, -0.0});
    EXPECT_THAT(cast(x, u8), HasValues({0, 1, 255, 0, 255, 0, 0}));
    EXPECT_THAT(cast(x, u32), HasValues({0, 1, 4'294'967'295, 0, 4'294'967'295, 0, 0}));
    EXPECT_THAT(cast(x, i32), HasValues({-1, 1, kLargestI32, kLowestI32, kLargestI32, 0, 0}));
    EXPECT_THAT(cast(x, i64).to_vector<int64_t>(),
                ElementsAre(-1, 1, kLargestI64, kLowestI64, kLargestI64, 0, 0));
    EXPECT_THAT(cast(x, bool_), HasValues({1, 1, 1, 1, 1, 1, 0}));
  }
}

TEST_ON_EACH_DEVICE(Cast, IntegersWrap) {
  const Tensor x = tensor<int64_t>({-1, 256, (int64_t{1} << 32) + 5, int64_t{1} << 32});
  EXPECT_THAT(cast(x, u8), HasValues({255, 0, 5, 0}));
  EXPECT_THAT(cast(x, u32), HasValues({4'294'967'295, 256, 5, 0}));
  EXPECT_THAT(cast(x, i32), HasValues({-1, 256, 5, 0}));
  EXPECT_THAT(cast(x, bool_), HasValues({1, 1, 1, 1}));
  EXPECT_THAT(cast(tensor<uint32_t>({4'294'967'295U}), f32), HasValues({0x1p32}, kExact));
}

TEST_ON_EACH_DEVICE(Cast, HalvesRoundToNearestEven) {
  EXPECT_THAT(cast(make(f32, {257, 259, 258.5, 3.4e38, kNan}), bf16),
              HasValues({256, 260, 258, kInf, kNan}, kExact));
  EXPECT_THAT(cast(make(f32, {2049, 2051, 65519, 65520, 0x1p-24, 0x1p-25, 0x3p-25, kNan}), f16),
              HasValues({2048, 2052, 65504, kInf, 0x1p-24, 0, 0x1p-23, kNan}, kExact));
}

TEST(Cast, HalvesAreRoundedAfterEveryOpEvenWhenFused) {
  const auto add_then_subtract = [](const TensorList& in) { return (in[0] + 1) - in[0]; };
  EXPECT_TRUE(always_gives(add_then_subtract, {make(bf16, {256, 2})}, HasValues({0, 1})));
  EXPECT_TRUE(always_gives(add_then_subtract, {make(f16, {2048, 2})}, HasValues({0, 1})));
  EXPECT_TRUE(always_gives([](const TensorList& in) { return cast(cast(in[0], bf16), f32); },
                           {make(f32, {257})}, HasValues({256})));
}

TEST_ON_EACH_DEVICE(Logic, NanIsUnequalToEverything) {
  const Tensor a = make(f32, {1, 2, 3, kNan, -0.0});
  const Tensor b = make(f32, {2, 2, 2, kNan, 0});
  EXPECT_THAT(a == b, IsTensor(bool_, {5}, {0, 1, 0, 0, 1}));
  EXPECT_THAT(a != b, IsTensor(bool_, {5}, {1, 0, 1, 1, 0}));
  EXPECT_THAT(a < b, IsTensor(bool_, {5}, {1, 0, 0, 0, 0}));
  EXPECT_THAT(a <= b, IsTensor(bool_, {5}, {1, 1, 0, 0, 1}));
  EXPECT_THAT(a > b, IsTensor(bool_, {5}, {0, 0, 1, 0, 0}));
  EXPECT_THAT(a >= b, IsTensor(bool_, {5}, {0, 1, 1, 0, 1}));
}

TEST_ON_EACH_DEVICE(Logic, ClassifiesNumbers) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = make(dtype, {60000, kInf, -kInf, kNan});
    EXPECT_THAT(isnan(x), IsTensor(bool_, {4}, {0, 0, 0, 1}));
    EXPECT_THAT(isinf(x), IsTensor(bool_, {4}, {0, 1, 1, 0}));
    EXPECT_THAT(isfinite(x), IsTensor(bool_, {4}, {1, 0, 0, 0}));
  }
  EXPECT_THAT(isfinite(tensor<int64_t>({kLargestI64})), HasValues({1}));
  EXPECT_THAT(isinf(tensor<bool>({true})) | isnan(tensor<bool>({true})), HasValues({0}));
}

TEST_ON_EACH_DEVICE(Logic, IsLogicalOnBoolsAndBitwiseOnIntegers) {
  const Tensor p = tensor<bool>({false, false, true, true});
  const Tensor q = tensor<bool>({false, true, false, true});
  EXPECT_THAT(~p, IsTensor(bool_, {4}, {1, 1, 0, 0}));
  EXPECT_THAT(p & q, IsTensor(bool_, {4}, {0, 0, 0, 1}));
  EXPECT_THAT(p | q, IsTensor(bool_, {4}, {0, 1, 1, 1}));
  EXPECT_THAT(p ^ q, IsTensor(bool_, {4}, {0, 1, 1, 0}));

  for (const DType dtype : kIntegerDTypes) {
    const Tensor x = make(dtype, {12});
    EXPECT_THAT(x & 10, IsTensor(dtype, {1}, {8}));
    EXPECT_THAT(x | 10, IsTensor(dtype, {1}, {14}));
    EXPECT_THAT(x ^ 10, IsTensor(dtype, {1}, {6}));
  }
  EXPECT_THAT(~tensor<uint8_t>({12}), HasValues({243}));
  EXPECT_THAT(~tensor<uint32_t>({12}), HasValues({4'294'967'283}));
  EXPECT_THAT(~tensor<int64_t>({12}), HasValues({-13}));
}

TEST_ON_EACH_DEVICE(Logic, ShiftsOutOfRangeLoseEveryBit) {
  const Tensor counts = tensor<int32_t>({0, 2, 31, 32, -1});
  EXPECT_THAT(left_shift(tensor<int32_t>({3}), counts), HasValues({3, 12, kLowestI32, 0, 0}));
  EXPECT_THAT(right_shift(tensor<int32_t>({-9}), counts), HasValues({-9, -3, -1, -1, -1}));
  EXPECT_THAT(right_shift(tensor<int32_t>({9}), counts), HasValues({9, 2, 0, 0, 0}));
  EXPECT_THAT(right_shift(tensor<uint32_t>({0x80000000U}), 31), HasValues({1}));
  EXPECT_THAT(left_shift(tensor<uint8_t>({129}), tensor<uint8_t>({1, 8})), HasValues({2, 0}));
  EXPECT_THAT(left_shift(tensor<int64_t>({1}), counts), HasValues({1, 4, 0x1p31, 0x1p32, 0}));
}

TEST_ON_EACH_DEVICE(Logic, WhereSelectsWithoutMixing) {
  const Tensor condition = tensor<bool>({true, false}, {2, 1});
  EXPECT_THAT(where(condition, make(f32, {1, kNan}), -kInf), IsTensor(f32, {2, 2}, {1, kNan, -kInf, -kInf}));
  EXPECT_THAT(where(condition, 1, 0), IsTensor(i32, {2, 1}, {1, 0}));
  EXPECT_THAT(where(condition, 1, 0.5), IsTensor(f32, {2, 1}, {1, 0.5}));
  EXPECT_THAT(where(condition, make(u8, {7}), make(f16, {0.5})), IsTensor(f16, {2, 1}, {7, 0.5}));
}

TEST_ON_EACH_DEVICE(Math, MatchesPyTorch) {
  const Tensor x = make(f32, {-3, -0.5, 0, 1, 2.5});
  EXPECT_THAT(exp(x), HasValues({0.049787068, 0.60653066, 1, 2.7182818, 12.182494}));
  EXPECT_THAT(expm1(x), HasValues({-0.95021293, -0.39346934, 0, 1.7182818, 11.182494}));
  EXPECT_THAT(log(x), HasValues({kNan, kNan, -kInf, 0, 0.91629073}));
  EXPECT_THAT(log1p(x), HasValues({kNan, -0.69314718, 0, 0.69314718, 1.2527630}));
  EXPECT_THAT(sqrt(x), HasValues({kNan, kNan, 0, 1, 1.5811388}));
  EXPECT_THAT(rsqrt(x), HasValues({kNan, kNan, kInf, 1, 0.63245553}));
  EXPECT_THAT(tanh(x), HasValues({-0.99505475, -0.46211716, 0, 0.76159416, 0.9866143}));
  EXPECT_THAT(erf(x), HasValues({-0.99997791, -0.52049988, 0, 0.84270079, 0.99959305}));
  EXPECT_THAT(sin(x), HasValues({-0.14112001, -0.47942554, 0, 0.84147098, 0.59847214}));
  EXPECT_THAT(cos(x), HasValues({-0.9899925, 0.87758256, 1, 0.54030231, -0.80114362}));
  EXPECT_THAT(sqrt(tensor<int64_t>({9})), IsTensor(f32, {1}, {3}));
  EXPECT_THAT(exp(tensor<bool>({false})), IsTensor(f32, {1}, {1}));
}

TEST_ON_EACH_DEVICE(Math, FindsAnglesInEveryQuadrant) {
  constexpr double kPi = std::numbers::pi;
  const Tensor y = make(f32, {0, 1, 1, 0, -0.0, -1, -2, 0, kInf, kNan});
  const Tensor x = make(f32, {1, 0, -1, -1, -1, -1, 2, 0, kInf, 1});
  EXPECT_THAT(atan2(y, x),
              HasValues({0, kPi / 2, 3 * kPi / 4, kPi, -kPi, -3 * kPi / 4, -kPi / 4, 0, kPi / 4, kNan}));
  EXPECT_THAT(atan2(1, tensor<int32_t>({-1})), IsTensor(f32, {1}, {3 * kPi / 4}));
  EXPECT_THAT(atan(make(f32, {-1, kInf})), HasValues({-kPi / 4, kPi / 2}));
  EXPECT_THAT(asin(make(f32, {-1, 0.5, 2})), HasValues({-kPi / 2, kPi / 6, kNan}));
  EXPECT_THAT(acos(make(f32, {-1, 0.5, 2})), HasValues({kPi, kPi / 3, kNan}));
  EXPECT_THAT(tan(make(f32, {-kPi / 4, kPi / 3})), HasValues({-1, std::numbers::sqrt3}));
  for (const auto function : {tan, asin, acos, atan})
    EXPECT_THAT(function(zeros({2}, bf16)), HasType(bf16, {2}));
}

TEST_ON_EACH_DEVICE(Math, RaisesToPowers) {
  const Tensor x = make(f32, {-2, 0, 4});
  EXPECT_THAT(pow(x, 0), IsTensor(f32, {3}, {1, 1, 1}));
  EXPECT_THAT(pow(x, 5), HasValues({-32, 0, 1024}));
  EXPECT_THAT(pow(x, -1), HasValues({-0.5, kInf, 0.25}));
  EXPECT_THAT(pow(x, 3.0), HasValues({-8, 0, 64}));
  EXPECT_THAT(pow(x, 0.5), HasValues({kNan, 0, 2}));
  EXPECT_THAT(pow(x, x), HasValues({0.25, 1, 256}));
  EXPECT_THAT(pow(2, x), HasValues({0.25, 1, 16}));
  EXPECT_THAT(pow(make(f32, {kNan}), 0), HasValues({1}));
  EXPECT_THAT(pow(tensor<int64_t>({3}), 30), IsTensor(i64, {1}, {205'891'132'094'649}));
  EXPECT_THAT(pow(tensor<int32_t>({2}), -2), IsTensor(f32, {1}, {0.25}));
  EXPECT_THAT(pow(tensor<int32_t>({2}), tensor<int32_t>({3})), IsTensor(f32, {1}, {8}));
}

TEST_ON_EACH_DEVICE(Activations, MatchPyTorch) {
  for (const DType dtype : {bf16, f16, f32}) {
    const Tensor x = make(dtype, {-3, -0.5, 0, 1, 2.5});
    const auto is = [&](const std::vector<double>& values) { return IsTensor(dtype, {5}, values); };
    EXPECT_THAT(relu(x), is({0, 0, 0, 1, 2.5}));
    EXPECT_THAT(leaky_relu(x), is({-0.03, -0.005, 0, 1, 2.5}));
    EXPECT_THAT(leaky_relu(x, 2), is({-6, -1, 0, 1, 2.5}));
    EXPECT_THAT(elu(x), is({-0.95021293, -0.39346934, 0, 1, 2.5}));
    EXPECT_THAT(elu(x, 2), is({-1.9004259, -0.78693868, 0, 1, 2.5}));
    EXPECT_THAT(gelu(x), is({-0.0040496941, -0.15426877, 0, 0.84134475, 2.4844758}));
    EXPECT_THAT(gelu_tanh(x), is({-0.0036373921, -0.15428599, 0, 0.84119199, 2.4849157}));
    EXPECT_THAT(sigmoid(x), is({0.047425873, 0.37754067, 0.5, 0.73105858, 0.92414182}));
    EXPECT_THAT(log_sigmoid(x), is({-3.0485874, -0.97407698, -0.69314718, -0.31326169, -0.078889734}));
    EXPECT_THAT(silu(x), is({-0.14227762, -0.18877033, 0, 0.73105858, 2.3103545}));
    EXPECT_THAT(softplus(x), is({0.048587352, 0.47407698, 0.69314718, 1.3132617, 2.5788897}));
    EXPECT_THAT(mish(x), is({-0.14564746, -0.22074377, 0, 0.86509839, 2.4713923}));
  }
}

}  // namespace
}  // namespace weft::test
