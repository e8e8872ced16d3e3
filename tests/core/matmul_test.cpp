#include "core/execution.h"

// Expected values are NumPy's.
namespace weft::test {
namespace {

TEST_ON_EACH_DEVICE(Matmul, MultipliesMatricesOfEveryNumericDType) {
  for (const DType dtype : {u8, u32, i32, i64, bf16, f16, f32, f64}) {
    EXPECT_THAT(matmul(counting({2, 3}, dtype), counting({3, 2}, dtype)),
                IsTensor(dtype, {2, 2}, {10, 13, 28, 40}));
  }
  EXPECT_THAT(matmul(counting({1, 2}, i32), full({2, 1}, 0.5, f64)), IsTensor(f64, {1, 1}, {0.5}));
}

TEST_ON_EACH_DEVICE(Matmul, TreatsVectorsAsRowsAndColumns) {
  const Tensor v = counting({3});
  EXPECT_THAT(matmul(v, v), IsTensor(f32, {}, {5}));
  EXPECT_THAT(matmul(counting({2, 3}), v), IsTensor(f32, {2}, {5, 14}));
  EXPECT_THAT(matmul(v, counting({2, 3, 2})), IsTensor(f32, {2, 2}, {10, 13, 28, 31}));
}

TEST_ON_EACH_DEVICE(Matmul, BroadcastsLeadingAxes) {
  EXPECT_THAT(matmul(counting({2, 1, 2, 2}), counting({3, 2, 1})),
              IsTensor(f32, {2, 3, 2, 1}, {1, 3, 3, 13, 5, 23, 5, 7, 23, 33, 41, 59}));
}

TEST_ON_EACH_DEVICE(Matmul, SumsNothingOverAnEmptyAxis) {
  EXPECT_THAT(matmul(ones({2, 0}), ones({0, 1})), IsTensor(f32, {2, 1}, {0, 0}));
  EXPECT_THAT(matmul(ones({0, 2, 3}), ones({3, 4})), HasType(f32, {0, 2, 4}));
  EXPECT_THAT(linear(ones({1, 0}), ones({2, 0}), tensor<float>({5, 6})), IsTensor(f32, {1, 2}, {5, 6}));
}

TEST_ON_EACH_DEVICE(Matmul, KeepsEveryBitOfF32) {
  const Tensor x = full({64, 64}, 1 + 0x1p-23);
  EXPECT_THAT(matmul(x, eye(64)), IsExactly(x));
}

TEST_ON_EACH_DEVICE(Matmul, LinearTakesWeightsAsOutByIn) {
  const Tensor weight = tensor<float>({1, 2, 3, 4}, {2, 2});
  EXPECT_THAT(linear(ones({2}), weight, tensor<float>({5, 6})), IsTensor(f32, {2}, {8, 13}));
  EXPECT_THAT(linear(counting({2, 1, 2}), weight), IsTensor(f32, {2, 1, 2}, {2, 4, 8, 18}));
}

TEST_ON_EACH_DEVICE(Einsum, ContractsAndReorders) {
  const Tensor a = counting({2, 3});
  EXPECT_THAT(einsum("ij,jk->ki", a, counting({3, 2})), IsTensor(f32, {2, 2}, {10, 28, 13, 40}));
  EXPECT_THAT(einsum("ij,ij->i", a, a), HasValues({5, 50}));
  EXPECT_THAT(einsum("ij,k->k", a, counting({2})), HasValues({0, 15}));
  EXPECT_THAT(einsum(" i , j -> ij ", counting({2}), counting({3})),
              IsTensor(f32, {2, 3}, {0, 0, 0, 0, 1, 2}));
  EXPECT_THAT(einsum(",i->i", full({}, 2.0), counting({2})), HasValues({0, 2}));
  EXPECT_THAT(einsum("ij->", a), IsTensor(f32, {}, {15}));
  EXPECT_THAT(einsum("ij,jk->ik", ones({1, 0}), ones({0, 2})), IsTensor(f32, {1, 2}, {0, 0}));
  EXPECT_THAT(einsum("i,i", counting({3}, i32), counting({3}, f64)), IsTensor(f64, {}, {5}));
}

TEST_ON_EACH_DEVICE(Einsum, ImplicitOutputIsTheUnrepeatedLettersInOrder) {
  EXPECT_THAT(einsum("ba,ac", counting({2, 3}), counting({3, 2})), IsTensor(f32, {2, 2}, {10, 13, 28, 40}));
  EXPECT_THAT(einsum("ji", counting({2, 3})), IsTensor(f32, {3, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_THAT(einsum("aB", counting({2, 3})), HasType(f32, {3, 2}));
  EXPECT_THAT(einsum("i...", counting({2, 3})), HasType(f32, {3, 2}));
}

TEST_ON_EACH_DEVICE(Einsum, RepeatedLettersTakeDiagonals) {
  EXPECT_THAT(einsum("ii", counting({3, 3})), IsTensor(f32, {}, {12}));
  EXPECT_THAT(einsum("iii->i", counting({2, 2, 2})), HasValues({0, 7}));
  EXPECT_THAT(einsum("iij->ji", counting({2, 2, 3})), IsTensor(f32, {3, 2}, {0, 9, 1, 10, 2, 11}));
  EXPECT_THAT(einsum("iji,j->i", counting({2, 2, 2}), counting({2})), HasValues({2, 7}));
  EXPECT_THAT(einsum("ii->i", make(f32, {2, 2}, {1, kNan, kInf, 2})), HasValues({1, 2}));
}

TEST_ON_EACH_DEVICE(Einsum, EllipsesBroadcast) {
  const Tensor x = counting({2, 3, 4});
  EXPECT_THAT(einsum("...ij,j->...i", x, counting({4})), IsTensor(f32, {2, 3}, {14, 38, 62, 86, 110, 134}));
  EXPECT_THAT(einsum("i...j->...", x), HasValues({60, 92, 124}));
  EXPECT_THAT(einsum("...ij,...jk", counting({2, 1, 2, 2}), counting({3, 2, 1})),
              IsTensor(f32, {2, 3, 2, 1}, {1, 3, 3, 13, 5, 23, 5, 7, 23, 33, 41, 59}));
}

TEST_ON_EACH_DEVICE(Einsum, TakesThreeOperands) {
  EXPECT_THAT(einsum("ij,jk,kl->il", {counting({2, 3}), counting({3, 4}), counting({4, 2})}),
              IsTensor(f32, {2, 2}, {324, 422, 1008, 1304}));
  const Tensor v = counting({3});
  EXPECT_THAT(einsum("i,i,i", v, v, v), IsTensor(f32, {}, {9}));
}

}  // namespace
}  // namespace weft::test
