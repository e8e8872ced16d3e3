#include "backends/cuda/on_gpu.h"

// Sizes at which the kernels take other paths: rows that a warp, a block or no one block holds, reductions
// that are split among blocks, and more blocks than a grid's second axis allows.
namespace weft::test {
namespace {

class LargeSizes : public ::testing::TestWithParam<DType> {
 protected:
  /// Whole numbers, whose sums are exact in any order.
  Tensor coarse(const Shape& shape) { return source_.integers(shape, -2, 3, GetParam()); }
  Tensor normal(const Shape& shape) { return source_.normal(shape, GetParam()); }
  Tensor indices(const Shape& shape, int64_t bound) { return source_.integers(shape, 0, bound); }
  Tensor mask(const Shape& shape) { return source_.mask(shape, 0.8); }

  void expect_equal(std::string name, const Expression& f, const TensorList& inputs) {
    trials_.push_back(trial_of(std::move(name), as_function(f), inputs, IsExactly));
  }
  void expect_close_with_gradients(std::string name, const Expression& f, const TensorList& inputs) {
    trials_.push_back(trial_of(std::move(name), with_gradients(f), inputs));
  }

  void TearDown() override { run_trials(trials_, kOnlyCompiled); }

 private:
  Inputs source_;
  std::vector<Trial> trials_;
};

INSTANTIATE_TEST_SUITE_P(, LargeSizes,
                         ::testing::ValuesIn(by_target<std::vector<DType>>({f32, bf16, f16, f64},
                                                                           {f32, bf16})),
                         [](const auto& info) { return to_string(info.param); });

TEST_P(LargeSizes, OfLoops) {
  const auto blend = [](In x) { return x[0] * x[1] + x[2]; };
  expect_equal("flat", blend, {coarse({65'544}), coarse({65'544}), coarse({})});
  expect_equal("flat with a remainder", blend, {coarse({65'539}), coarse({65'539}), coarse({})});
  expect_equal("broadcast", blend, {coarse({33, 5, 136}), coarse({5, 1}), coarse({136})});
  expect_equal("short rows", blend, {coarse({66'000, 2}), coarse({66'000, 1}), coarse({2})});
  expect_equal("transposed", [](In x) { return transpose(x[0]) + x[1]; },
               {coarse({129, 200}), coarse({200, 129})});
  expect_equal("heads", [](In x) { return swapaxes(x[0], 1, 2) * 2; }, {coarse({3, 33, 4, 24})});
  expect_equal("joined", [](In x) { return concatenate(x, 1); },
               {coarse({40, 3}), coarse({40, 64}), coarse({40, 5})});
}

TEST_P(LargeSizes, OfViewsThatStartOffAVector) {
  for (const int64_t start : {1, 2, 4, 8}) {
    const Slice window{start, start + 64};
    expect_equal("loop", [=](In x) { return slice(x[0], 1, window) + 1; }, {coarse({24, 80})});
    expect_equal("sum", [=](In x) { return sum(slice(x[0], 1, window), 1); }, {coarse({24, 80})});
    expect_equal("update", [=](In x) { return update_slice(x[0], {Slice{}, window}, x[1] + 1); },
                 {coarse({24, 80}), coarse({24, 64})});
    expect_equal("product",
                 [=](In x) { return linear(slice(x[0], 1, window), x[1], slice(x[2], 0, window)); },
                 {coarse({24, 80}), coarse({64, 64}), coarse({80})});
    const auto dense = [=](X x) { return reshape(slice(x, 0, {start, start + 512}), {8, 64}); };
    expect_close_with_gradients("row kernel", [=](In x) { return softmax(dense(x[0])); }, {normal({520})});
  }
}

TEST_P(LargeSizes, OfReductions) {
  for (const Shape& shape : {Shape{1, 100'003}, Shape{3, 32'768}, Shape{70, 1024}, Shape{515, 33},
                             Shape{8192, 8}, Shape{20'001, 3}}) {
    const Tensor x = coarse(shape);
    for (const int axis : {0, 1}) {
      expect_equal(detail::concat("sum over ", axis), [=](In in) { return sum(in[0] * in[0], axis); }, {x});
      expect_equal(detail::concat("max over ", axis), [=](In in) { return max(in[0], axis); },
                   {normal(shape)});
    }
  }
  const Tensor cube = coarse({9, 700, 12});
  expect_equal("sum the middle", [](In x) { return sum(x[0], 1); }, {cube});
  expect_equal("sum both ends", [](In x) { return sum(swapaxes(x[0], 0, 1), {0, 2}); }, {cube});
  expect_equal("argmax", [](In x) { return argmax(x[0]); }, {normal({50'000})});
}

const std::array row_shapes{Shape{37, 8},   Shape{9, 128},  Shape{70, 257},  Shape{5, 768},
                            Shape{3, 2052}, Shape{2, 8200}, Shape{2, 20'001}};

TEST_P(LargeSizes, OfSoftmax) {
  for (const Shape& shape : row_shapes) {
    const Tensor logits = 3 * normal(shape);
    expect_close_with_gradients("softmax", [](In x) { return x[0].shape(1) * softmax(x[0]) / 64; }, {logits});
    expect_close_with_gradients("log_softmax", [](In x) { return log_softmax(x[0]); }, {logits});
  }
}

TEST_P(LargeSizes, OfNorms) {
  std::vector<Shape> shapes(row_shapes.begin(), row_shapes.end());
  shapes.push_back({1100, 24});
  for (const Shape& shape : shapes) {
    const TensorList inputs{normal(shape) + 3, normal({shape[1]}), normal({shape[1]})};
    expect_close_with_gradients("layer_norm", [](In x) { return layer_norm(x[0], x[1], x[2]); }, inputs);
    expect_close_with_gradients("rms_norm", [](In x) { return rms_norm(x[0], x[1], 1e-6); },
                                {inputs[0], inputs[1]});
  }
}

TEST_P(LargeSizes, OfCrossEntropy) {
  for (const Shape& shape : row_shapes) {
    expect_close_with_gradients("cross-entropy",
                                [](In x) { return softmax_cross_entropy(x[0], x[1], 2, 0.1); },
                                {3 * normal(shape), indices({shape[0]}, shape[1])});
  }
}

TEST_P(LargeSizes, OfScansAndSorts) {
  for (const Shape& shape : {Shape{300, 5}, Shape{3, 256}, Shape{2, 1025}, Shape{1, 9001}}) {
    expect_equal("cumsum", [](In x) { return cumsum(x[0], 1); }, {coarse(shape)});
    expect_equal("argsort of ties", [](In x) { return argsort(x[0], 1, SortOrder::descending); },
                 {coarse(shape)});
    expect_equal("sort", [](In x) { return sort(x[0], 1); }, {normal(shape)});
  }
}

TEST_P(LargeSizes, OfIndexing) {
  for (const Shape& table : {Shape{7, 64}, Shape{1000, 33}, Shape{3, 1}}) {
    const Tensor ids = indices({700}, table[0]);
    const Tensor updates = coarse({700, table[1]});
    expect_equal("take", [](In x) { return take(x[0], x[1]); }, {normal(table), ids});
    expect_equal("scatter_add", [](In x) { return scatter_add(x[0], x[1], x[2]); },
                 {coarse(table), ids, updates});
    expect_equal("scatter", [](In x) { return scatter(x[0], x[1], x[2]); }, {coarse(table), ids, updates});
  }
}

TEST_P(LargeSizes, OfProducts) {
  const auto product = [](In x) { return matmul(x[0], x[1]); };
  expect_equal("aligned", product, {coarse({64, 128}), coarse({128, 96})});
  expect_equal("odd", product, {coarse({65, 127}), coarse({127, 33})});
  expect_equal("deep", product, {coarse({3, 5000}), coarse({5000, 2})});
  expect_equal("outer", product, {coarse({70, 1}), coarse({1, 50})});
  expect_equal("many", product, {coarse({66'000, 1, 2}), coarse({66'000, 2, 1})});
  expect_equal("shared", product, {coarse({3, 1, 5, 7}), coarse({4, 7, 9})});
  expect_equal("heads", [](In x) { return einsum("bqhd,bkhd->bhqk", x); },
               {coarse({2, 17, 3, 8}), coarse({2, 9, 3, 8})});
  expect_close_with_gradients("linear", [](In x) { return gelu(linear(x[0], x[1], x[2])); },
                              {normal({3, 24, 64}), normal({40, 64}) / 8, normal({40})});
}

TEST_P(LargeSizes, OfAttention) {
  const auto inputs = [&](int64_t queries, int64_t keys, int64_t key_heads, int64_t width) {
    return TensorList{normal({2, queries, 4, width}), normal({2, keys, key_heads, width}),
                      normal({2, keys, key_heads, width})};
  };
  const auto causal = [](In x) { return attention(x[0], x[1], x[2], {.causal = true}); };
  expect_close_with_gradients("causal", causal, inputs(64, 64, 4, 32));
  expect_close_with_gradients("cached", causal, inputs(3, 70, 2, 16));
  expect_close_with_gradients(
      "full", [](In x) { return attention(x[0], x[1], x[2]); }, inputs(33, 47, 1, 64));
  TensorList padded = inputs(24, 40, 4, 8);
  padded.push_back(mask({2, 1, 1, 40}));
  expect_close_with_gradients(
      "padded", [](In x) { return attention(x[0], x[1], x[2], {.mask = x[3]}); }, padded);
}

TEST(RandomBits, AreThoseOfTheReference) {
  const Function draw = [](In in) {
    const Shape shape{37, 271};
    return TensorList{random::bits(in[0], shape),
                      random::uniform(in[0], shape),
                      random::uniform(in[0], {4096}, bf16),
                      random::bernoulli(in[0], {4096}, 0.1),
                      random::randint(in[0], shape, -5, 1000),
                      random::permutation(in[0], 3000),
                      random::split(in[0], 3).back()};
  };
  run_trials(std::array{trial_of("draws", draw, {random::key(7)}, IsExactly)}, kCpuExecutions);
}

TEST(HugeTensors, AreAddressedPast32Bits) {
  const DeviceScope scope(kGpu);
  constexpr int64_t kRows = (int64_t{1} << 16) + 8;
  constexpr int64_t kColumns = int64_t{1} << 16;
  const Tensor x =
      cast(expand_dims(arange(kRows), 1), u8) + cast(arange(kColumns), u8);  // (row + column) % 256
  const Tensor last = tensor<int32_t>({kRows - 1});

  EXPECT_THAT((x[{-1, Slice{-2}}]), HasValues({5, 6}));
  EXPECT_THAT((take(x, last)[{0, Slice{-2}}]), HasValues({5, 6}));
  EXPECT_THAT((take(x, last - 8, 1)[{Slice{-2}, 0}]), HasValues({5, 6}));
  const Function total = [](In in) { return TensorList{sum(in[0])}; };
  EXPECT_THAT(run(Execution::compiled, total, {x}).front(), HasValues({kRows * kColumns * 127.5}));
}

}  // namespace
}  // namespace weft::test
