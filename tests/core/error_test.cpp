#include <weft/core/ops/convolution.h>
#include <weft/core/ops/pooling.h>
#include <weft/core/ops/resize.h>

#include "core/execution.h"

// A message names the function that the user called, and what arrived.
namespace weft::test {
namespace {

using In = const TensorList&;

constexpr int64_t kHuge = int64_t{1} << 40;
constexpr int64_t kLargestI64 = std::numeric_limits<int64_t>::max();

TEST(Errors, SizesAreRefusedBeforeTheyOverflow) {
  constexpr int64_t kMost = int64_t{1} << 56;
  constexpr int64_t kWide = std::numeric_limits<int32_t>::max();
  // With an empty axis, the others can be as long as the limit allows and take no memory.
  const Tensor longest = reshape(zeros({0}), {0, kMost});
  const Tensor signal = reshape(longest, {0, kMost, 1});
  const Tensor volume = ones({1, 1, 1, 1, 1});
  EXPECT_ERROR(zeros({0, kMost + 1}), "zeros", "2^56");
  EXPECT_ERROR(reshape(longest, {kHuge, kHuge, 0}), "reshape", "2^56");
  EXPECT_ERROR(broadcast_to(ones({1}), {kHuge, kHuge}), "broadcast_to", "2^56");
  EXPECT_ERROR(signal + ones({2}), "2^56");
  EXPECT_ERROR(matmul(transpose(longest), longest), "2^56");
  EXPECT_ERROR(pad(longest, {{0, 0}, {kMost, kMost}}), "2^56");
  EXPECT_ERROR(repeat(longest, 256, 1), "2^56");
  EXPECT_ERROR(tile(ones({2, 2}), {kHuge, kHuge}), "2^56");
  EXPECT_ERROR(one_hot(zeros({4}, i32), kLargestI64), "2^56");
  // These sums and products would wrap round to 0, or to the right size.
  EXPECT_ERROR(concatenate(std::vector(256, longest), 1), "concatenate", "2^56");
  EXPECT_ERROR(split_sizes(longest, std::vector(257, kMost), 1), "split_sizes", "2^56");
  EXPECT_ERROR(conv_transpose(signal, ones({1, 1, 300}), {}, {.stride = 256}), "conv_transpose", "2^56");
  EXPECT_ERROR(max_pool(volume, kWide, {.padding = kWide / 2}), "max_pool", "2^56");
  EXPECT_ERROR(resize_nearest(volume, kWide), "resize_nearest", "2^56");
  EXPECT_ERROR(resize_bilinear(volume, kWide), "resize_bilinear", "2^56");
}

TEST(Errors, InMakingAndReadingTensors) {
  const std::array<std::byte, 3> three_bytes{};
  std::array<std::byte, 3> too_few{};
  EXPECT_ERROR(tensor<float>({1, 2, 3}, {2, 2}), "tensor", "3", "[2, 2]");
  EXPECT_ERROR(from_bytes({1}, f32, three_bytes), "from_bytes", "3", "4");
  EXPECT_ERROR(zeros({2, -1}), "[2, -1]", "negative");
  EXPECT_ERROR(zeros({kHuge, kHuge}), "1099511627776");
  EXPECT_ERROR(zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}), "8");
  EXPECT_ERROR(full({1}, 300, u8), "300", "u8");
  EXPECT_ERROR(arange(0, 5, 0), "arange", "step");
  EXPECT_ERROR(arange(-kLargestI64, kLargestI64, 1, i64), "arange");
  EXPECT_ERROR(arange(300, u8), "arange", "u8");
  EXPECT_ERROR(linspace(0, 1, -2), "linspace", "-2");
  EXPECT_ERROR(ones({2}).item<float>(), "item", "[2]");
  EXPECT_ERROR(ones({2}).shape(1), "axis 1", "[2]");
  EXPECT_ERROR(ones({2}).copy_bytes_to(too_few), "3", "8");
  EXPECT_ERROR(Tensor() + 1, "undefined");
}

TEST(Errors, InElementwiseOps) {
  const Tensor x = ones({2, 3});
  const Tensor flags = ones({2}, bool_);
  EXPECT_ERROR(x + ones({4}), "add", "[2, 3]", "[4]");
  EXPECT_ERROR(x > ones({2}), "[2, 3]", "[2]");
  EXPECT_ERROR(where(flags, x, 0), "where", "[2]", "[2, 3]");
  EXPECT_ERROR(where(x, x, 0), "where", "f32", "bool");
  EXPECT_ERROR(flags + flags, "add", "bool");
  EXPECT_ERROR(-flags, "bool");
  EXPECT_ERROR(x & x, "f32");
  EXPECT_ERROR(~x, "~", "f32");
  EXPECT_ERROR(left_shift(x, 1), "left_shift", "f32");
  EXPECT_ERROR(ones({1}, u8) + 300, "300", "u8");
  EXPECT_ERROR(ones({1}, u32) < -1, "-1", "u32");
  EXPECT_ERROR(ones({1}, i32) * kHuge, "1099511627776", "i32");
}

TEST(Errors, InMixingDevices) {
  const Tensor here = ones({2, 2});
  const Tensor there = to(here, Device::reference());
  EXPECT_ERROR(here * there, "multiply", "cpu", "reference", "to(");
  EXPECT_ERROR(matmul(there, here), "matmul", "cpu", "reference");
  EXPECT_ERROR(concatenate({here, there}), "concatenate", "cpu", "reference");
  EXPECT_ERROR(take(there, zeros({1}, i32)), "cpu", "reference");
}

TEST(Errors, InMovement) {
  const Tensor x = ones({2, 3});
  EXPECT_ERROR(reshape(x, {4, 2}), "reshape", "[2, 3]", "[4, 2]");
  EXPECT_ERROR(reshape(x, {-1, 4}), "reshape", "[2, 3]", "[-1, 4]");
  EXPECT_ERROR(reshape(x, {-1, -1}), "reshape", "[-1, -1]");
  EXPECT_ERROR(reshape(x, {-2, -3}), "reshape", "[-2, -3]");
  EXPECT_ERROR(reshape(zeros({0}), {0, -1}), "reshape", "[0, -1]");
  EXPECT_ERROR(reshape(zeros({0}), {kHuge, kHuge}), "reshape");
  EXPECT_ERROR(flatten(x, 1, 0), "flatten", "1", "0");
  EXPECT_ERROR(unflatten(x, 1, {2, -1}), "unflatten", "3", "[2, -1]");
  EXPECT_ERROR(expand_dims(x, 3), "expand_dims", "3");
  EXPECT_ERROR(squeeze(x, 0), "squeeze", "[2, 3]");
  EXPECT_ERROR(broadcast_to(x, {3}), "broadcast", "[2, 3]", "[3]");
  EXPECT_ERROR(broadcast_to(ones({1}), {-2}), "broadcast", "[-2]");
  EXPECT_ERROR(transpose(x, {0}), "transpose", "[2, 3]");
  EXPECT_ERROR(transpose(x, {0, -2}), "transpose", "0");
  EXPECT_ERROR(concatenate({}), "concatenate");
  EXPECT_ERROR(concatenate({x, ones({2, 4})}), "concatenate", "[2, 3]", "[2, 4]");
  EXPECT_ERROR(concatenate({x, ones({2})}, 1), "concatenate", "[2, 3]", "[2]");
  EXPECT_ERROR(stack({x, ones({3, 3})}), "stack", "[2, 3]", "[3, 3]");
  EXPECT_ERROR(split(x, 2, 1), "split", "3", "2");
  EXPECT_ERROR(split(x, 0), "split", "0");
  EXPECT_ERROR(split_sizes(x, {1, 1}, 1), "split", "3");
  EXPECT_ERROR(split_sizes(x, {4, -1}, 1), "split", "-1");
  EXPECT_ERROR(pad(x, {{1, 1}}), "pad", "[2, 3]");
  EXPECT_ERROR(pad(x, {{0, 0}, {-1, 0}}), "pad", "-1");
  EXPECT_ERROR(pad(x, {{0, 0}, {kLargestI64, kLargestI64}}), "pad");
  EXPECT_ERROR(repeat(x, -1, 0), "repeat", "-1");
  EXPECT_ERROR(tile(x, {2, -1}), "tile", "[2, -1]");
  EXPECT_ERROR(meshgrid({}), "meshgrid", "got 0", "1 to 8");
  EXPECT_ERROR(meshgrid(std::vector(9, ones({1}))), "meshgrid", "got 9", "1 to 8");
  EXPECT_ERROR(meshgrid({ones({2}), ones({2, 3})}), "meshgrid", "[2, 3]", "one axis");
}

TEST(Errors, InIndexing) {
  const Tensor x = ones({2, 3});
  const Tensor first = zeros({1}, i32);
  EXPECT_ERROR(x[2], "2", "[2, 3]");
  EXPECT_ERROR((x[{0, -4}]), "-4", "[2, 3]");
  EXPECT_ERROR((x[{0, 0, 0}]), "3", "[2, 3]");
  EXPECT_ERROR((x[{ellipsis, ellipsis}]), "ellipsis");
  EXPECT_ERROR(x[Slice{.step = 0}], "step");
  EXPECT_ERROR(x[x], "f32", "integer");
  EXPECT_ERROR(x[x > 0], "bool", "integer", "where(mask");
  EXPECT_ERROR(update_slice(x, {0}, ones({2})), "update_slice", "[2]", "[3]");
  EXPECT_ERROR(take_along_axis(x, first, 1), "take_along_axis", "[2, 3]", "[1]");
  EXPECT_ERROR(scatter_add(x, first, ones({2})), "scatter_add", "[2]", "[1, 3]");
  EXPECT_ERROR(embedding(ones({3}), first), "embedding", "[3]");
  EXPECT_ERROR(one_hot(x, 2), "one_hot", "f32");
  EXPECT_ERROR(tril(ones({3})), "tril", "[3]");
}

TEST(Errors, InIndicesHeldInTensors) {
  const auto rejects = [](const Expression& f, int64_t index) {
    const TensorList inputs{ones({3, 3}), tensor<int64_t>({0, index, 1})};
    for (const Execution execution : kAllExecutions) {
      EXPECT_INDEX_ERROR(run(execution, as_function(f), inputs), std::to_string(index), "3")
          << to_string(execution);
    }
  };
  for (const int64_t index : {int64_t{3}, int64_t{-4}, kHuge}) {
    rejects([](In in) { return take(in[0], in[1]); }, index);
    rejects([](In in) { return take(slice(in[0], 1, {0, 0}), in[1]); }, index);
    rejects([](In in) { return take_along_axis(in[0], expand_dims(in[1], 1), 1); }, index);
    rejects([](In in) { return scatter_add(in[0], in[1], 1); }, index);
    rejects([](In in) { return softmax_cross_entropy(in[0], in[1]); }, index);
    rejects([](In in) { return softmax_cross_entropy(cast(in[0], f64), in[1]); }, index);
  }
  rejects([](In in) { return embedding(in[0], in[1]); }, -1);
  rejects([](In in) { return softmax_cross_entropy(in[0], in[1]); }, -1);
  EXPECT_INDEX_ERROR(take(ones({3}), tensor<uint32_t>({4'294'967'295U})), "4294967295");
  EXPECT_INDEX_ERROR(take(zeros({0}), zeros({1}, i32)), "0");
}

TEST(Errors, InReductions) {
  const Tensor x = ones({2, 3});
  EXPECT_ERROR(sum(x, 2), "sum", "axis 2", "[2, 3]");
  EXPECT_ERROR(mean(x, {1, -1}), "mean", "1");
  EXPECT_ERROR(var(x, -3), "var", "-3");
  EXPECT_ERROR(max(zeros({2, 0}), 1), "max", "[2, 0]");
  EXPECT_ERROR(argmin(zeros({0})), "argmin", "[0]");
  EXPECT_ERROR(cumsum(ones({}), 0), "cumsum", "[]");
  EXPECT_ERROR(sort(x, 2), "sort", "[2, 3]");
  EXPECT_ERROR(top_k(x, 4), "top_k", "4", "3");
  EXPECT_ERROR(top_k(x, -1), "top_k", "-1");
}

TEST(Errors, InProducts) {
  const Tensor x = ones({2, 3});
  EXPECT_ERROR(matmul(x, x), "matmul", "[2, 3]");
  EXPECT_ERROR(matmul(x, ones({2})), "matmul", "[2, 3]", "[2]");
  EXPECT_ERROR(matmul(x, ones({})), "matmul", "[]");
  EXPECT_ERROR(matmul(ones({2, 1, 1}), ones({3, 1, 1})), "matmul", "[2, 1, 1]", "[3, 1, 1]");
  EXPECT_ERROR(matmul(eye(2, bool_), eye(2, bool_)), "matmul", "bool");
  EXPECT_ERROR(linear(x, ones({3, 4})), "linear", "[2, 3]", "[3, 4]");
  EXPECT_ERROR(linear(x, ones({4, 3}), ones({3})), "linear", "[3]", "[4");
  EXPECT_ERROR(linear(x, ones({4, 3}, bf16)), "linear", "f32", "bf16");
  EXPECT_ERROR(einsum("ij,jk->ik", x), "einsum", "2", "1");
  EXPECT_ERROR(einsum("ijk->i", x), "einsum", "ijk", "[2, 3]");
  EXPECT_ERROR(einsum("ij,jk->ik", x, x), "einsum", "j", "2", "3");
  EXPECT_ERROR(einsum("ii", ones({1, 3})), "einsum", "[1, 3]");
  EXPECT_ERROR(einsum("ij->k", x), "einsum", "k");
  EXPECT_ERROR(einsum("ij->ii", x), "einsum", "i");
  EXPECT_ERROR(einsum("i1->i", x), "einsum", "1");
  EXPECT_ERROR(einsum("...i...", x), "einsum", "...");
}

TEST(Errors, InComposites) {
  const Tensor x = ones({2, 3});
  const Tensor q = ones({1, 2, 4, 3});
  EXPECT_ERROR(softmax(x, 2), "softmax", "[2, 3]");
  EXPECT_ERROR(layer_norm(x, ones({2})), "layer_norm", "[2]", "3");
  EXPECT_ERROR(rms_norm(ones({})), "rms_norm", "[]");
  EXPECT_ERROR(softmax_cross_entropy(x, zeros({3}, i32)), "cross_entropy", "[2, 3]", "[3]");
  EXPECT_ERROR(softmax_cross_entropy(x, zeros({2})), "cross_entropy", "f32", "integer");
  EXPECT_ERROR(softmax_cross_entropy(x, zeros({2}, i32), -100, 1.5), "cross_entropy", "1.5");
  EXPECT_ERROR(attention(x, x, x), "attention", "[2, 3]");
  EXPECT_ERROR(attention(q, ones({1, 2, 3, 3}), ones({1, 2, 3, 3})), "attention", "4", "3");
  EXPECT_ERROR(attention(q, q, ones({1, 5, 4, 3})), "attention", "[1, 5, 4, 3]");
  EXPECT_ERROR(attention(q, q, q, {.mask = ones({3}, bool_)}), "attention", "[3]", "[1, 4, 2, 2]");
  EXPECT_ERROR(attention(q, q, q, {.mask = ones({2}, i32)}), "attention", "i32", "bool");
}

TEST(Errors, InRandomDraws) {
  const Tensor key = random::key(0);
  EXPECT_ERROR(random::normal(ones({2}), {3}), "normal", "f32[2]", "u32[2]");
  EXPECT_ERROR(random::normal(key, {-3}), "normal", "-3");
  EXPECT_ERROR(random::uniform(key, {3}, i32), "uniform", "i32");
  EXPECT_ERROR(random::uniform(key, {3}, 2, 1), "uniform", "2", "1");
  EXPECT_ERROR(random::randint(key, {3}, 5, 5), "randint", "5");
  EXPECT_ERROR(random::randint(key, {3}, 0, kHuge, i64), "randint", "1099511627776");
  EXPECT_ERROR(random::randint(key, {3}, 0, 300, u8), "randint", "u8");
  EXPECT_ERROR(random::bernoulli(key, {3}, 1.5), "bernoulli", "1.5");
  EXPECT_ERROR(random::truncated_normal(key, {3}, 2, 1), "truncated_normal", "2", "1");
  EXPECT_ERROR(random::truncated_normal(key, {3}, 6, 7), "truncated_normal", "6", "7");
  EXPECT_ERROR(random::fold_in(key, ones({})), "fold_in", "f32");
  EXPECT_ERROR(random::split(key, -1), "split", "-1");
}

}  // namespace
}  // namespace weft::test
