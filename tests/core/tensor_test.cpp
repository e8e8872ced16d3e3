#include <sstream>

#include "core/execution.h"

namespace weft::test {
namespace {

using ::testing::ElementsAre;

constexpr int64_t kLargestI64 = std::numeric_limits<int64_t>::max();

TEST(Shape, CountsAxesFromEitherEnd) {
  const Shape shape{2, 3, 5};
  EXPECT_EQ(shape.rank(), 3);
  EXPECT_EQ(shape.elements(), 30);
  EXPECT_EQ(shape[-1], 5);
  EXPECT_EQ(shape.slice(1), Shape({3, 5}));
  EXPECT_EQ(shape.slice(0, -1), Shape({2, 3}));
  EXPECT_EQ(shape.with(-2, 7), Shape({2, 7, 5}));
  EXPECT_EQ(shape.followed_by({1}), Shape({2, 3, 5, 1}));
  EXPECT_EQ(Shape{}.elements(), 1);
  EXPECT_EQ(to_string(shape), "[2, 3, 5]");
}

TEST(Promotion, FollowsTheDocumentedTable) {
  // Rows and columns are in the order of kAllDTypes.
  constexpr std::array<std::array<DType, 9>, 9> kTable{{
      {bool_, u8, u32, i32, i64, bf16, f16, f32, f64},
      {u8, u8, u32, i32, i64, bf16, f16, f32, f64},
      {u32, u32, u32, i64, i64, bf16, f16, f32, f64},
      {i32, i32, i64, i32, i64, bf16, f16, f32, f64},
      {i64, i64, i64, i64, i64, bf16, f16, f32, f64},
      {bf16, bf16, bf16, bf16, bf16, bf16, f32, f32, f64},
      {f16, f16, f16, f16, f16, f32, f16, f32, f64},
      {f32, f32, f32, f32, f32, f32, f32, f32, f64},
      {f64, f64, f64, f64, f64, f64, f64, f64, f64},
  }};
  for (size_t row = 0; row < kTable.size(); ++row) {
    for (size_t column = 0; column < kTable.size(); ++column) {
      const Tensor a = ones({2}, kAllDTypes[row]);
      const Tensor b = zeros({}, kAllDTypes[column]);
      SCOPED_TRACE(detail::concat(a.dtype(), " with ", b.dtype()));
      EXPECT_EQ(promote(a.dtype(), b.dtype()), kTable[row][column]);
      EXPECT_THAT(maximum(a, b), IsTensor(kTable[row][column], {2}, {1, 1}));
      EXPECT_THAT(concatenate({a, reshape(b, {1})}), IsTensor(kTable[row][column], {3}, {1, 1, 0}));
    }
  }
}

TEST_ON_EACH_DEVICE(Promotion, KeepsTheValuesOfMixedSigns) {
  const Tensor large = tensor<uint32_t>({4'000'000'000U});
  EXPECT_THAT(large + tensor<int32_t>({-1}), IsTensor(i64, {1}, {3'999'999'999}));
  EXPECT_THAT(large > tensor<int32_t>({-1}), IsTensor(bool_, {1}, {1}));
}

TEST_ON_EACH_DEVICE(Scalars, TakeTheDTypeOfTheTensor) {
  for (const DType dtype : kFloatDTypes) {
    EXPECT_THAT(ones({1}, dtype) * 2.5, IsTensor(dtype, {1}, {2.5}));
    EXPECT_THAT(3 - ones({1}, dtype), IsTensor(dtype, {1}, {2}));
  }
  for (const DType dtype : kIntegerDTypes) {
    EXPECT_THAT(ones({1}, dtype) + int64_t{2}, IsTensor(dtype, {1}, {3}));
    EXPECT_THAT(ones({1}, dtype) + true, IsTensor(dtype, {1}, {2}));
  }
}

TEST_ON_EACH_DEVICE(Scalars, WidenATensorThatCannotHoldTheirKind) {
  EXPECT_THAT(tensor<int64_t>({3}) * 0.5, IsTensor(f32, {1}, {1.5}));
  EXPECT_THAT(tensor<int32_t>({3}) < 3.5, IsTensor(bool_, {1}, {1}));
  EXPECT_THAT(tensor<bool>({true, false}) * 3, IsTensor(i32, {2}, {3, 0}));
  EXPECT_THAT(tensor<bool>({true, false}) * 0.5, IsTensor(f32, {2}, {0.5, 0}));
  EXPECT_THAT(tensor<bool>({true, false}) & true, IsTensor(bool_, {2}, {1, 0}));
}

TEST_ON_EACH_DEVICE(Scalars, KeepTheirPrecision) {
  EXPECT_EQ((ones({}, f64) * 0.1).item<double>(), 0.1);
  EXPECT_EQ((zeros({}, i64) + (kLargestI64 - 1)).item<int64_t>(), kLargestI64 - 1);
  EXPECT_EQ(full({}, kLargestI64 - 1, i64).item<int64_t>(), kLargestI64 - 1);
  EXPECT_EQ((zeros({}, u32) + 4'294'967'295U).item<uint32_t>(), 4'294'967'295U);
}

TEST_ON_EACH_DEVICE(Tensor, DescribesItself) {
  const Tensor x = tensor<double>({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_EQ(x.shape(), Shape({2, 3}));
  EXPECT_EQ(x.shape(-1), 3);
  EXPECT_EQ(x.rank(), 2);
  EXPECT_EQ(x.size(), 6);
  EXPECT_EQ(x.bytes(), 48);
  EXPECT_EQ(x.dtype(), f64);
  EXPECT_EQ(x.device(), default_device());
  EXPECT_TRUE(x.defined());
  EXPECT_FALSE(Tensor().defined());
}

TEST_ON_EACH_DEVICE(Tensor, ConvertsElementsAsItReadsThem) {
  const Tensor x = make(bf16, {-1.5, 0, 2.75});
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(-1.5F, 0.0F, 2.75F));
  EXPECT_THAT(x.to_vector<int32_t>(), ElementsAre(-1, 0, 2));
  EXPECT_THAT(x.to_vector<bool>(), ElementsAre(true, false, true));
  EXPECT_EQ(tensor<int32_t>({7}, {1, 1}).item<double>(), 7.0);
  EXPECT_THAT(zeros({0, 3}).to_vector<float>(), ElementsAre());
}

TEST_ON_EACH_DEVICE(Tensor, RoundTripsThroughBytes) {
  const std::array<uint16_t, 2> halves{0x3C00, 0xC100};
  const Tensor x = from_bytes({2}, f16, std::as_bytes(std::span(halves)));
  EXPECT_THAT(x, IsTensor(f16, {2}, {1, -2.5}));

  std::array<uint16_t, 2> copy{};
  x.copy_bytes_to(std::as_writable_bytes(std::span(copy)));
  EXPECT_EQ(copy, halves);
}

TEST_ON_EACH_DEVICE(Tensor, AnyNonZeroByteIsATrueBool) {
  const std::array<uint8_t, 3> bytes{0, 2, 255};
  const Tensor x = from_bytes({3}, bool_, std::as_bytes(std::span(bytes)));
  EXPECT_THAT(sum(x), HasValues({2}));
  EXPECT_THAT(~x, HasValues({1, 0, 0}));
}

TEST(Tensor, IsNotChangedByItsSourceOrByOtherHandles) {
  std::vector<float> values{1, 2};
  const Tensor original = tensor(values);
  values[0] = 9;
  Tensor handle = original;
  handle += 1;
  handle *= 6;
  handle -= original;
  handle /= 2;
  EXPECT_THAT(handle, HasValues({5.5, 8}));
  EXPECT_THAT(original, HasValues({1, 2}));
}

TEST_ON_EACH_DEVICE(Creation, FillsWithAConstant) {
  EXPECT_THAT(zeros({2}), IsTensor(f32, {2}, {0, 0}));
  EXPECT_THAT(ones({1, 2}, bool_), IsTensor(bool_, {1, 2}, {1, 1}));
  EXPECT_THAT(full({2}, 1.5), IsTensor(f32, {2}, {1.5, 1.5}));
  EXPECT_THAT(full({}, -3), IsTensor(i32, {}, {-3}));
  EXPECT_THAT(full({1}, true), IsTensor(bool_, {1}, {1}));
  EXPECT_THAT(full({1}, -kInf, f16), IsTensor(f16, {1}, {-kInf}));

  const Tensor x = tensor(std::vector<uint8_t>{4, 5});
  EXPECT_THAT(zeros_like(x), IsTensor(u8, {2}, {0, 0}));
  EXPECT_THAT(ones_like(x, f64), IsTensor(f64, {2}, {1, 1}));
  EXPECT_THAT(full_like(x, 9), IsTensor(u8, {2}, {9, 9}));
  EXPECT_THAT(tensor(std::vector<bool>{true, false}), IsTensor(bool_, {2}, {1, 0}));
}

TEST_ON_EACH_DEVICE(Creation, MakesRanges) {
  EXPECT_THAT(arange(3), IsTensor(i32, {3}, {0, 1, 2}));
  EXPECT_THAT(arange(3, bf16), IsTensor(bf16, {3}, {0, 1, 2}));
  EXPECT_THAT(arange(2, 9, 3), IsTensor(i32, {3}, {2, 5, 8}));
  EXPECT_THAT(arange(5, -2, -3, f32), IsTensor(f32, {3}, {5, 2, -1}));
  EXPECT_THAT(arange(3, 0, -1, u8), IsTensor(u8, {3}, {3, 2, 1}));
  EXPECT_THAT(arange(-2'000'000'000, 2'000'000'001, 2'000'000'000), IsTensor(i32, {3}, {-2e9, 0, 2e9}));
  EXPECT_THAT(arange(kLargestI64 - 2, kLargestI64, 1, i64).to_vector<int64_t>(),
              ElementsAre(kLargestI64 - 2, kLargestI64 - 1));
  EXPECT_THAT(arange(-kLargestI64, kLargestI64, kLargestI64 - 1, i64).to_vector<int64_t>(),
              ElementsAre(-kLargestI64, -1, kLargestI64 - 2));
  EXPECT_THAT(arange(5, 2), HasType(i32, {0}));
  EXPECT_THAT(arange(-1), HasType(i32, {0}));

  EXPECT_THAT(linspace(-1, 1, 5), IsTensor(f32, {5}, {-1, -0.5, 0, 0.5, 1}));
  EXPECT_THAT(linspace(3, 7, 1), IsTensor(f32, {1}, {3}));
  EXPECT_THAT(linspace(3, 7, 0), HasType(f32, {0}));
  EXPECT_EQ(linspace(0.1, 0.7, 50, f64)[-1].item<double>(), 0.7);
  EXPECT_EQ(linspace(0.1, 0.7, 42)[-1].item<float>(), 0.7F);

  EXPECT_THAT(eye(2, i64), IsTensor(i64, {2, 2}, {1, 0, 0, 1}));
  EXPECT_THAT(eye(0), HasType(f32, {0, 0}));
}

TEST(Printing, AlignsColumnsAndNamesTheType) {
  EXPECT_EQ(to_string(full({}, 2.5)), "tensor(2.5, f32[])");
  EXPECT_EQ(to_string(make(f64, {2, 2}, {1, -20.25, kNan, kInf})),
            "tensor([[  1.00, -20.25],\n"
            "        [   nan,    inf]], f64[2, 2])");
  EXPECT_EQ(to_string(counting({2, 1, 2}, u8)),
            "tensor([[[0, 1]],\n\n"
            "        [[2, 3]]], u8[2, 1, 2])");
  EXPECT_EQ(to_string(tensor<bool>({true, false})), "tensor([ true, false], bool[2])");
  EXPECT_EQ(to_string(tensor<int64_t>({kLargestI64})), "tensor([9223372036854775807], i64[1])");
  EXPECT_EQ(to_string(make(f32, {1e-6, 1})), "tensor([1.0000e-06, 1.0000e+00], f32[2])");
}

TEST(Printing, ShowsOnlyTheEdgesOfALargeTensor) {
  EXPECT_EQ(to_string(arange(5000)), "tensor([   0,    1,    2, ..., 4997, 4998, 4999], i32[5000])");
  EXPECT_EQ(std::ranges::count(to_string(zeros({100, 100})), '\n'), 6);
}

TEST(Printing, WorksOnTensorsWithNoElementsToShow) {
  std::ostringstream stream;
  const Function print = [&](const TensorList& in) {
    stream << in[0];
    return in;
  };
  run(Execution::compiled, print, {ones({2})});
  EXPECT_EQ(stream.str(), "tensor(traced, f32[2])");
  EXPECT_EQ(to_string(Tensor()), "tensor(undefined)");
  EXPECT_EQ(to_string(to(zeros({0, 3}), Device::reference())), "tensor([], f32[0, 3], reference)");
}

TEST(Devices, ScopesNestAndResultsFollowTheirOperands) {
  EXPECT_EQ(default_device(), Device::cpu());
  const Tensor on_cpu = ones({2});
  {
    const DeviceScope outer(Device::reference());
    {
      const DeviceScope inner(Device::cpu());
      EXPECT_EQ(zeros({1}).device(), Device::cpu());
    }
    EXPECT_EQ(arange(2).device(), Device::reference());
    EXPECT_EQ((on_cpu + 1).device(), Device::cpu());
    EXPECT_EQ(zeros_like(on_cpu).device(), Device::cpu());
  }
  const Tensor moved = to(on_cpu, Device::reference());
  EXPECT_EQ(moved.device(), Device::reference());
  EXPECT_THAT(moved, IsExactly(on_cpu));
  EXPECT_EQ(default_device(), Device::cpu());
}

}  // namespace
}  // namespace weft::test
