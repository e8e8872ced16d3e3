#include "backends/cuda/on_gpu.h"

// Attention in f32, which cuDNN does not take: tiles on tensor cores for narrow heads, and otherwise
// products.
namespace weft::test {
namespace {

struct Lengths {
  int64_t queries;
  int64_t keys;
};

Tensor causal(In x) { return attention(x[0], x[1], x[2], {.causal = true}); }
Tensor unmasked(In x) { return attention(x[0], x[1], x[2]); }
Tensor masked(In x) { return attention(x[0], x[1], x[2], {.mask = x[3]}); }

class AttentionInF32 : public ::testing::Test {
 protected:
  TensorList inputs(Lengths lengths, int64_t width, int64_t key_heads = 1, int64_t batch = 1) {
    return {source.normal({batch, lengths.queries, 2, width}),
            source.normal({batch, lengths.keys, key_heads, width}),
            source.normal({batch, lengths.keys, key_heads, width})};
  }

  void expect_close(std::string name, const Expression& f, const TensorList& tensors) {
    trials_.push_back(trial_of(std::move(name), with_gradients(f), tensors));
  }

  void TearDown() override { run_trials(trials_, kOnlyCompiled); }

 public:
  Inputs source;

 private:
  std::vector<Trial> trials_;
};

// A warp takes 16 rows, a tile has 32, and a block takes 128.
TEST_F(AttentionInF32, OfLengthsAroundTheTiles) {
  for (const Lengths lengths : {Lengths{1, 1}, {1, 97}, {17, 31}, {129, 129}, {20, 161}, {150, 33}}) {
    const std::string name = detail::concat(lengths.queries, " queries and ", lengths.keys, " keys");
    expect_close(name, unmasked, inputs(lengths, 8));
    expect_close(name + ", causal", causal, inputs(lengths, 8, 2));
  }
  if (!is_on_double()) expect_close("long", causal, inputs({1100, 1100}, 64, 2, 2));
}

TEST_F(AttentionInF32, OfWidthsInAndOutOfTheTiles) {
  for (const int64_t width : {4, 36, 64, 6, 68})
    expect_close(detail::concat("width ", width), causal, inputs({35, 40}, width, 1, 2));
  TensorList unequal = inputs({35, 40}, 12);
  unequal[2] = source.normal({1, 40, 1, 40});
  expect_close("wider values", unmasked, unequal);
}

TEST_F(AttentionInF32, WithMasks) {
  for (const int64_t width : {8, 6}) {
    // Some queries see no key at all.
    for (const Tensor& mask : {source.mask({2, 1, 1, 70}, 0.5), source.mask({2, 2, 20, 70}, 0.02),
                               source.mask({20, 1}, 0.5), source.normal({2, 20, 70}) * 3}) {
      TensorList tensors = inputs({20, 70}, width, 1, 2);
      tensors.push_back(mask);
      expect_close(detail::concat("width ", width, " and mask ", mask.shape()), masked, tensors);
    }
  }
}

TEST_F(AttentionInF32, OfViews) {
  for (const int64_t start : {4, 1}) {
    const auto of_one_projection = [start](In x) {
      return causal(split(x[0][{Slice{}, Slice{}, Slice{}, Slice{start, start + 24}}], 3, -1));
    };
    expect_close(detail::concat("from column ", start), of_one_projection, {source.normal({2, 40, 2, 28})});
  }
  const auto transposed = [](In x) { return attention(swapaxes(x[0], 1, 2), swapaxes(x[1], 1, 3), x[2]); };
  expect_close("transposed", transposed,
               {source.normal({1, 2, 40, 8}), source.normal({1, 8, 2, 36}), source.normal({1, 36, 2, 8})});
}

// With one key, the result is its value. These need 22 bits, which one product on tensor cores would not
// keep.
TEST_F(AttentionInF32, RoundsToTf32OnlyOnRequest) {
  TensorList tensors = inputs({3, 1}, 8);
  tensors[2] = full({1, 1, 1, 8}, 1 + 0x1p-11 + 0x1p-21);
  const auto result = [&] { return run(Execution::compiled, as_function(unmasked), tensors).front(); };
  EXPECT_THAT(result(), IsExactly(full({1, 3, 2, 8}, 1 + 0x1p-11 + 0x1p-21)));
  const ScopedCudaOptions options({.tf32 = true});
  EXPECT_THAT(result(), IsExactly(full({1, 3, 2, 8}, 1 + 0x1p-10)));
}

// TF32 has the precision of f16.
TEST_F(AttentionInF32, WithTf32IsAsCloseAsF16) {
  const TensorList tensors = inputs({70, 70}, 64);
  const Function f = with_gradients(causal);
  const TensorList expected = f(tensors);
  const ScopedCudaOptions options({.tf32 = true});
  const TensorList actual = run(Execution::compiled, f, tensors);
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_THAT(cast(actual[i], f16), IsCloseAtItsScale(cast(expected[i], f16))) << "result " << i;
}

}  // namespace
}  // namespace weft::test
