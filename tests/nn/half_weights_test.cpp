#include <weft/weft.h>

#include "support/matchers.h"

namespace weft::test {
namespace {

TEST(HalfWeights, AFewQueriesAttendAsInF32AndRoundOnce) {
  const Rngs rngs(0);
  for (const DType dtype : {DType::bf16, DType::f16}) {
    for (const int64_t queries : {1, 4, 5}) {
      const Tensor q = cast(random::normal(rngs(), {2, queries, 4, 19}), dtype);
      const Tensor k = cast(random::normal(rngs(), {2, 37, 2, 19}), dtype);
      const Tensor v = cast(random::normal(rngs(), {2, 37, 2, 21}), dtype);
      // The first example sees no key at all.
      const Tensor mask =
          random::bernoulli(rngs(), {2, 1, queries, 37}, 0.7) & (reshape(arange(2), {2, 1, 1, 1}) > 0);
      const auto wide = [](const Tensor& x) { return to(cast(x, DType::f64), Device::reference()); };
      const Tensor expected =
          attention(wide(q), wide(k), wide(v), {.mask = to(mask, Device::reference()), .causal = true});

      EXPECT_THAT(attention(q, k, v, {.mask = mask, .causal = true}),
                  Approximates(expected, Tolerance{1e-6, dtype == DType::bf16 ? 0x1p-8 : 0x1p-11}));
    }
  }
}

TEST(HalfWeights, DecodingCopiesNoWeightAndNoCache) {
  struct Decoder {
    nn::Embedding tokens;
    nn::LayerNorm norm;
    nn::MultiHeadAttention attention;
  };
  const Rngs rngs(0);
  const Decoder model = cast(Decoder{{512, 128, rngs}, {128}, {128, 4, rngs, {.causal = true}}}, DType::bf16);
  const nn::KeyValueCache cache = model.attention.make_cache(1, 256);
  auto next = jit([&](const Tensor& ids) {
    return model.tokens.logits(model.attention(model.norm(model.tokens(ids)), {.cache = &cache}));
  });

  EXPECT_THAT(next(zeros({1, 1}, DType::i32)), HasType(DType::bf16, {1, 1, 512}));
  // The smallest matrix takes 32 KiB in bf16.
  EXPECT_LT(next.stats().arena_bytes, 8 << 10);
}

}  // namespace
}  // namespace weft::test
