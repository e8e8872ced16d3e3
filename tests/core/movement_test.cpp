#include "core/execution.h"

namespace weft::test {
namespace {

TEST_ON_EACH_DEVICE(Movement, ReshapesInRowMajorOrder) {
  const Tensor x = counting({2, 3, 4});
  EXPECT_THAT(reshape(x, {4, -1}), IsExactly(counting({4, 6})));
  EXPECT_THAT(flatten(x), IsExactly(counting({24})));
  EXPECT_THAT(flatten(x, 1), HasType(f32, {2, 12}));
  EXPECT_THAT(flatten(x, 0, -2), HasType(f32, {6, 4}));
  EXPECT_THAT(flatten(ones({})), HasType(f32, {1}));
  EXPECT_THAT(unflatten(x, -1, {2, -1}), IsExactly(counting({2, 3, 2, 2})));
  EXPECT_THAT(expand_dims(x, 0), HasType(f32, {1, 2, 3, 4}));
  EXPECT_THAT(expand_dims(x, -1), HasType(f32, {2, 3, 4, 1}));
  EXPECT_THAT(squeeze(counting({1, 2, 1, 1}), {0, -1}), IsExactly(counting({2, 1})));
  EXPECT_THAT(reshape(transpose(counting({2, 3})), {2, 3}), HasValues({0, 3, 1, 4, 2, 5}));
}

TEST_ON_EACH_DEVICE(Movement, ReshapesEmptyTensors) {
  const Tensor x = zeros({0, 3, 4});
  EXPECT_THAT(reshape(x, {-1, 6}), HasType(f32, {0, 6}));
  EXPECT_THAT(flatten(x, 1), HasType(f32, {0, 12}));
  EXPECT_THAT(unflatten(x, 2, {-1, 2}), HasType(f32, {0, 3, 2, 2}));
  EXPECT_THAT(broadcast_to(ones({1}), {0}), HasType(f32, {0}));
}

TEST_ON_EACH_DEVICE(Movement, ReordersAxesAndElements) {
  const Tensor x = counting({2, 3, 2});
  EXPECT_THAT(transpose(x), IsTensor(f32, {2, 3, 2}, {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}));
  EXPECT_THAT(transpose(x, {1, -1, 0}), IsTensor(f32, {3, 2, 2}, {0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11}));
  EXPECT_THAT(swapaxes(x, -1, 1), IsTensor(f32, {2, 2, 3}, {0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11}));
  EXPECT_THAT(moveaxis(x, 0, -1), IsExactly(transpose(x, {1, 2, 0})));
  EXPECT_THAT(moveaxis(x, 2, 0), IsExactly(transpose(x, {2, 0, 1})));
  EXPECT_THAT(flip(counting({2, 3}), 1), HasValues({2, 1, 0, 5, 4, 3}));
  EXPECT_THAT(flip(counting({2, 3}), Axes::all()), HasValues({5, 4, 3, 2, 1, 0}));
  EXPECT_THAT(flip(zeros({2, 0}), 1), HasType(f32, {2, 0}));
  EXPECT_THAT(stop_gradient(x), IsExactly(x));
}

TEST_ON_EACH_DEVICE(Movement, JoinsAndSplits) {
  const Tensor x = counting({2, 2});
  EXPECT_THAT(concatenate({x, x + 4}), IsExactly(counting({4, 2})));
  EXPECT_THAT(concatenate({x, zeros({2, 0}), full({2, 1}, 9.0)}, -1),
              IsTensor(f32, {2, 3}, {0, 1, 9, 2, 3, 9}));
  EXPECT_THAT(stack({x, x + 4}), IsExactly(counting({2, 2, 2})));
  EXPECT_THAT(stack({x, x + 4}, -1), IsTensor(f32, {2, 2, 2}, {0, 4, 1, 5, 2, 6, 3, 7}));

  EXPECT_THAT(split(counting({2, 4}), 2, 1), ::testing::ElementsAre(IsTensor(f32, {2, 2}, {0, 1, 4, 5}),
                                                                    IsTensor(f32, {2, 2}, {2, 3, 6, 7})));
  EXPECT_THAT(split_sizes(counting({3}), {1, 0, 2}),
              ::testing::ElementsAre(HasValues({0}), HasType(f32, {0}), HasValues({1, 2})));
  EXPECT_EQ(split(zeros({0}), 3).size(), 3);
}

TEST_ON_EACH_DEVICE(Movement, PadsAndRepeats) {
  const Tensor x = counting({2, 2}, i32);
  EXPECT_THAT(broadcast_to(counting({2, 1}), {2, 2, 2}), HasValues({0, 0, 1, 1, 0, 0, 1, 1}));
  EXPECT_THAT(pad(x, {{1, 0}, {0, 1}}, -1), IsTensor(i32, {3, 3}, {-1, -1, -1, 0, 1, -1, 2, 3, -1}));
  EXPECT_THAT(pad(zeros({0}), {{1, 1}}, 0.5), IsTensor(f32, {2}, {0.5, 0.5}));
  EXPECT_THAT(pad(ones({1}, bool_), {{1, 0}}), IsTensor(bool_, {2}, {0, 1}));
  EXPECT_THAT(repeat(x, 2, 1), IsTensor(i32, {2, 4}, {0, 0, 1, 1, 2, 2, 3, 3}));
  EXPECT_THAT(repeat(x, 2, 0), IsTensor(i32, {4, 2}, {0, 1, 0, 1, 2, 3, 2, 3}));
  EXPECT_THAT(repeat(x, 0, 0), HasType(i32, {0, 2}));
  EXPECT_THAT(tile(x, {1, 2}), IsTensor(i32, {2, 4}, {0, 1, 0, 1, 2, 3, 2, 3}));
  EXPECT_THAT(tile(x, {2}), IsExactly(tile(x, {1, 2})));
  EXPECT_THAT(tile(x, {2, 1, 1}), IsExactly(stack({x, x})));
  EXPECT_THAT(tile(x, {2, 0}), HasType(i32, {4, 0}));
}

TEST_ON_EACH_DEVICE(Movement, MeshgridIsNumPys) {
  const Tensor x = tensor<float>({1, 2, 3});
  const Tensor y = tensor<int32_t>({7, 8});
  EXPECT_THAT(meshgrid({x, y}), ::testing::ElementsAre(IsTensor(f32, {2, 3}, {1, 2, 3, 1, 2, 3}),
                                                       IsTensor(i32, {2, 3}, {7, 7, 7, 8, 8, 8})));
  EXPECT_THAT(meshgrid({x, y}, GridIndexing::ij),
              ::testing::ElementsAre(IsTensor(f32, {3, 2}, {1, 1, 2, 2, 3, 3}),
                                     IsTensor(i32, {3, 2}, {7, 8, 7, 8, 7, 8})));
  EXPECT_THAT(meshgrid({x}), ::testing::ElementsAre(IsExactly(x)));
  EXPECT_THAT(meshgrid({ones({1}), y, x})[2], IsTensor(f32, {2, 1, 3}, {1, 2, 3, 1, 2, 3}));
}

TEST_ON_EACH_DEVICE(Movement, WorksAtTheHighestRank) {
  const Tensor x = counting({1, 1, 1, 1, 1, 1, 1, 2});
  EXPECT_THAT(repeat(x, 2, -1), HasValues({0, 0, 1, 1}));
  EXPECT_THAT(tile(x, {2, 1, 1, 1, 1, 1, 1, 2}), HasValues({0, 1, 0, 1, 0, 1, 0, 1}));
  EXPECT_THAT(take(x, tensor<int32_t>({1}), -1), HasValues({1}));
  EXPECT_THAT(sort(x, -1, SortOrder::descending), HasValues({1, 0}));
}

TEST_ON_EACH_DEVICE(Subscripts, FollowPython) {
  const Tensor x = counting({5});
  EXPECT_THAT(x[-1], IsTensor(f32, {}, {4}));
  EXPECT_THAT(x[Slice{2}], HasValues({2, 3, 4}));
  EXPECT_THAT(x[Slice{.stop = -1}], HasValues({0, 1, 2, 3}));
  EXPECT_THAT((x[Slice{-100, 100, 2}]), HasValues({0, 2, 4}));
  EXPECT_THAT((x[Slice{3, 1}]), HasType(f32, {0}));
  EXPECT_THAT(x[Slice{9}], HasType(f32, {0}));
  EXPECT_THAT(x[Slice{.step = -2}], HasValues({4, 2, 0}));
  EXPECT_THAT((x[Slice{3, 0, -1}]), HasValues({3, 2, 1}));
  EXPECT_THAT((x[Slice{100, -100, -3}]), HasValues({4, 1}));
  EXPECT_THAT((x[Slice{-100, {}, -1}]), HasType(f32, {0}));
  EXPECT_THAT(x[Slice{.step = std::numeric_limits<int64_t>::max()}], HasValues({0}));
  EXPECT_THAT(x[Slice{.step = std::numeric_limits<int64_t>::min()}], HasValues({4}));
}

TEST_ON_EACH_DEVICE(Subscripts, CombineAcrossAxes) {
  const Tensor x = counting({2, 3, 4});
  EXPECT_THAT((x[{1, -1}]), IsTensor(f32, {4}, {20, 21, 22, 23}));
  EXPECT_THAT((x[{Slice{}, 1, Slice{1, 3}}]), IsTensor(f32, {2, 2}, {5, 6, 17, 18}));
  EXPECT_THAT((x[{ellipsis, 0}]), IsTensor(f32, {2, 3}, {0, 4, 8, 12, 16, 20}));
  EXPECT_THAT((x[{0, ellipsis, 1, 2}]), IsTensor(f32, {}, {6}));
  EXPECT_THAT((x[{new_axis, 0, ellipsis, new_axis}]), IsExactly(counting({1, 3, 4, 1})));
  EXPECT_THAT(slice(x, -1, {3}), IsTensor(f32, {2, 3, 1}, {3, 7, 11, 15, 19, 23}));
}

TEST_ON_EACH_DEVICE(Subscripts, UpdatesLeaveTheOriginalAlone) {
  const Tensor x = counting({2, 3});
  EXPECT_THAT(update_slice(x, {0}, 9), HasValues({9, 9, 9, 3, 4, 5}));
  EXPECT_THAT(update_slice(x, {Slice{}, 1}, tensor<float>({7, 8})), HasValues({0, 7, 2, 3, 8, 5}));
  EXPECT_THAT(update_slice(x, {ellipsis, Slice{.step = -2}}, tensor<float>({7, 8})),
              HasValues({8, 1, 7, 8, 4, 7}));
  EXPECT_THAT(update_slice(x, {Slice{2}}, 9), IsExactly(x));
  EXPECT_THAT(x, IsExactly(counting({2, 3})));
}

TEST_ON_EACH_DEVICE(Indexing, TakesByAnyIntegerDType) {
  const Tensor x = counting({3, 2});
  for (const DType dtype : kIntegerDTypes) {
    EXPECT_THAT(x[make(dtype, {2, 0, 2})], IsTensor(f32, {3, 2}, {4, 5, 0, 1, 4, 5}));
  }
  EXPECT_THAT(take(x, tensor<int32_t>({-1, 0}, {1, 2}), 1), IsTensor(f32, {3, 1, 2}, {1, 0, 3, 2, 5, 4}));
  EXPECT_THAT(take(x, full({}, 1)), IsTensor(f32, {2}, {2, 3}));
  EXPECT_THAT(take(x, zeros({0}, i32)), HasType(f32, {0, 2}));
  EXPECT_THAT(embedding(x, tensor<int64_t>({1, 1, 0, 2}, {2, 2})),
              IsTensor(f32, {2, 2, 2}, {2, 3, 2, 3, 0, 1, 4, 5}));
}

TEST_ON_EACH_DEVICE(Indexing, TakesAlongAnAxis) {
  const Tensor x = counting({2, 3});
  EXPECT_THAT(take_along_axis(x, tensor<int32_t>({2, -3}, {2, 1}), 1), IsTensor(f32, {2, 1}, {2, 3}));
  EXPECT_THAT(take_along_axis(x, tensor<int32_t>({1, 0, 1}, {1, 3}), 0), IsTensor(f32, {1, 3}, {3, 1, 5}));
  EXPECT_THAT(take_along_axis(x, tensor<int32_t>({2, 0}, {1, 2}), 1), IsTensor(f32, {2, 2}, {2, 0, 5, 3}));
  EXPECT_THAT(take_along_axis(counting({1, 3}), tensor<int32_t>({2, 1}, {2, 1}), 1),
              IsTensor(f32, {2, 1}, {2, 1}));
  EXPECT_THAT(take_along_axis(counting({2, 2, 2}), tensor<int32_t>({1, 0}, {1, 2, 1}), 2),
              IsTensor(f32, {2, 2, 1}, {1, 2, 5, 6}));
}

TEST_ON_EACH_DEVICE(Indexing, ScatteredRepeatsAddUp) {
  const Tensor rows = tensor<int32_t>({2, 0, -1});
  for (const DType dtype : {u8, i32, bf16, f32}) {
    EXPECT_THAT(scatter_add(ones({3, 2}, dtype), rows, counting({3, 2}, dtype)),
                IsTensor(dtype, {3, 2}, {3, 4, 1, 1, 5, 7}));
  }
  EXPECT_THAT(scatter_add(zeros({2, 3}), rows, 1, 1), HasValues({1, 0, 2, 1, 0, 2}));
  EXPECT_THAT(scatter_add(ones({2}), zeros({0}, i32), 1), HasValues({1, 1}));
  EXPECT_THAT(
      scatter_add_along_axis(zeros({2, 3}), tensor<int32_t>({1, 1, 0, 2}, {2, 2}), counting({2, 2}) + 1, 1),
      HasValues({0, 3, 0, 3, 0, 4}));
  EXPECT_THAT(scatter_add_along_axis(zeros({2, 2}), tensor<int32_t>({1, 0}, {1, 2}), 5, 0),
              HasValues({0, 5, 5, 0}));
}

TEST_ON_EACH_DEVICE(Indexing, OneHotIsZeroOutOfRange) {
  EXPECT_THAT(one_hot(tensor<int32_t>({1, -1, 2}), 2), IsTensor(f32, {3, 2}, {0, 1, 0, 0, 0, 0}));
  EXPECT_THAT(one_hot(tensor<int64_t>({int64_t{1} << 32}), 2, bool_), IsTensor(bool_, {1, 2}, {0, 0}));
  EXPECT_THAT(sum(one_hot(tensor<uint8_t>({1}), 300)), HasValues({1}));
}

TEST_ON_EACH_DEVICE(Indexing, KeepsTriangles) {
  const Tensor x = counting({2, 3}) + 1;
  EXPECT_THAT(tril(x), HasValues({1, 0, 0, 4, 5, 0}));
  EXPECT_THAT(tril(x, 1), HasValues({1, 2, 0, 4, 5, 6}));
  EXPECT_THAT(tril(x, -1), HasValues({0, 0, 0, 4, 0, 0}));
  EXPECT_THAT(triu(x), HasValues({1, 2, 3, 0, 5, 6}));
  EXPECT_THAT(triu(x, 2), HasValues({0, 0, 3, 0, 0, 0}));
  EXPECT_THAT(tril(x, std::numeric_limits<int64_t>::max()), IsExactly(x));
  EXPECT_THAT(tril(ones({2, 1, 2}, bool_)), IsTensor(bool_, {2, 1, 2}, {1, 0, 1, 0}));
  EXPECT_THAT(triu(full({2, 1}, kNan)), HasValues({kNan, 0}));
}

}  // namespace
}  // namespace weft::test
