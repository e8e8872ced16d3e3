#include <weft/core/tensor_impl.h>
#include <weft/weft.h>

#include <vector>

#include "support/inputs.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using nn::KeyValueCache;
using nn::MultiHeadAttention;

constexpr int64_t kBatch = 2;
constexpr int64_t kWidth = 16;

struct CachedLayer {
  MultiHeadAttention attention;
  KeyValueCache cache;
};

/// Two layers of causal, grouped, rotary attention.
std::vector<CachedLayer> make_layers(int64_t capacity) {
  const Rngs rngs(0);
  std::vector<CachedLayer> layers;
  for (int layer = 0; layer < 2; ++layer) {
    MultiHeadAttention attention(kWidth, 4, rngs,
                                 {.key_heads = 2, .causal = true, .rotary = nn::RotaryOptions{}});
    KeyValueCache cache = attention.make_cache(kBatch, capacity);
    layers.push_back({std::move(attention), std::move(cache)});
  }
  return layers;
}

Tensor full_pass(const std::vector<CachedLayer>& layers, Tensor x) {
  for (const CachedLayer& layer : layers) x += layer.attention(x);
  return x;
}

Tensor extend(const std::vector<CachedLayer>& layers, const Tensor& tokens) {
  Tensor x = tokens;
  for (const CachedLayer& layer : layers) x += layer.attention(x, {.cache = &layer.cache});
  return x;
}

/// Feeds `step` the first `prompt` tokens of `x` at once, and the rest one at a time.
template <class Step>
Tensor decode(const Step& step, const std::vector<CachedLayer>& layers, const Tensor& x, int64_t prompt) {
  std::vector<Tensor> outputs{step(layers, slice(x, 1, {.stop = prompt}))};
  for (int64_t t = prompt; t < x.shape(1); ++t) outputs.push_back(step(layers, slice(x, 1, {t, t + 1})));
  return concatenate(outputs, 1);
}

std::vector<const void*> buffers_of(const std::vector<CachedLayer>& layers) {
  std::vector<const void*> addresses;
  for (const auto& [path, value] : state(layers, of<Cache>))
    addresses.push_back(detail::data_of("test", value));
  return addresses;
}

TEST(KeyValueCache, AppendsToTheNextFreeSlotsAndMasksTheRest) {
  const KeyValueCache cache(1, 4, 1, 1, {.value_width = 2});
  cache.append(full({1, 1, 1, 1}, 7.0), full({1, 1, 1, 2}, 8.0));
  EXPECT_THAT(cache.next_positions(2), HasValues({1, 2}));

  const auto [keys, values, mask] = cache.append(1 + counting({1, 2, 1, 1}), 1 + counting({1, 2, 1, 2}));

  EXPECT_THAT(keys, IsTensor(DType::f32, {1, 4, 1, 1}, {7, 1, 2, 0}));
  EXPECT_THAT(values, IsTensor(DType::f32, {1, 4, 1, 2}, {8, 8, 1, 2, 3, 4, 0, 0}));
  EXPECT_THAT(mask, IsTensor(DType::bool_, {2, 4}, {1, 1, 0, 0, 1, 1, 1, 0}));
  EXPECT_THAT(cache.position.value(), HasValues({3}));
}

TEST(KeyValueCache, GivesCausalAttentionByItself) {
  Inputs inputs;
  const Tensor q = inputs.normal({2, 5, 4, 3});
  const Tensor k = inputs.normal({2, 5, 2, 3});
  const Tensor v = inputs.normal({2, 5, 2, 3});
  const KeyValueCache cache(2, 7, 2, 3);
  const auto attend = [&](const Slice& tokens) {
    const auto [keys, values, mask] = cache.append(slice(k, 1, tokens), slice(v, 1, tokens));
    return attention(slice(q, 1, tokens), keys, values, {.mask = mask});
  };

  EXPECT_THAT(concatenate({attend({0, 2}), attend({2, 5})}, 1),
              IsClose(attention(q, k, v, {.causal = true})));
}

TEST(KeyValueCache, DecodingEqualsTheFullCausalPass) {
  for (const Device device : {Device::cpu(), Device::reference()}) {
    const DeviceScope scope(device);
    const Tensor x = Inputs().normal({kBatch, 9, kWidth});
    const Tensor expected = full_pass(make_layers(1), x);

    EXPECT_THAT(decode(extend, make_layers(12), x, 4), IsClose(expected)) << device;
    EXPECT_THAT(decode(jit(extend), make_layers(9), x, 4), IsClose(expected)) << device;
  }
}

TEST(KeyValueCache, FollowsEachLayerThroughAScan) {
  const auto scanned = jit([](const std::vector<CachedLayer>& layers, const Tensor& tokens) {
    return scan([](const Tensor& x,
                   const CachedLayer& layer) { return x + layer.attention(x, {.cache = &layer.cache}); },
                tokens, layers);
  });
  const auto layers = make_layers(8);
  const Tensor x = Inputs().normal({kBatch, 6, kWidth});

  EXPECT_THAT(decode(scanned, layers, x, 3), IsClose(full_pass(layers, x)));
}

TEST(KeyValueCache, CompilesOnceForAllPositions) {
  const auto step = jit(extend);

  decode(step, make_layers(16), ones({kBatch, 16, kWidth}), 1);

  EXPECT_EQ(step.stats().traces, 1);
  EXPECT_EQ(step.stats().compiles, 1);
}

TEST(KeyValueCache, IsUpdatedInPlaceUnderJit) {
  const auto layers = make_layers(1024);
  const auto step = jit(extend);
  const std::vector<const void*> before = buffers_of(layers);

  for (const int64_t tokens : {5, 1, 1}) {
    step(layers, ones({kBatch, tokens, kWidth}));

    EXPECT_EQ(buffers_of(layers), before);
    EXPECT_LT(step.stats().arena_bytes, layers[0].cache.keys.value().bytes());
  }
}

TEST(KeyValueCache, ForgetsEverythingWhenReset) {
  const auto layers = make_layers(6);
  const Tensor x = Inputs().normal({kBatch, 4, kWidth});
  extend(layers, full({kBatch, 6, kWidth}, kNan));

  layers[0].cache.reset();
  jit([&] { layers[1].cache.reset(); })();

  EXPECT_THAT(decode(extend, layers, x, 2), IsClose(full_pass(layers, x)));
}

TEST(KeyValueCache, ChangesNothingWhenItOverflows) {
  const auto layers = make_layers(4);
  const auto step = jit(extend);
  step(layers, ones({kBatch, 3, kWidth}));
  const State before = state(clone(layers), of<Cache>);
  const Tensor two = Inputs().normal({kBatch, 2, kWidth});

  EXPECT_INDEX_ERROR(extend(layers, two), "KeyValueCache", "slot 4", "capacity of 4", "reset()");
  EXPECT_INDEX_ERROR(step(layers, two), "KeyValueCache", "slot 4", "capacity of 4", "reset()");
  EXPECT_INDEX_ERROR(step(layers, ones({kBatch, 6, kWidth})), "KeyValueCache", "capacity of 4");

  for (const auto& [path, value] : state(layers, of<Cache>))
    EXPECT_THAT(value, IsExactly(before.at(path))) << path;
}

TEST(KeyValueCache, HonoursPaddingAndPositionsOfEachExample) {
  const MultiHeadAttention layer(kWidth, 2, Rngs(0), {.causal = true, .rotary = nn::RotaryOptions{}});
  const KeyValueCache cache = layer.make_cache(kBatch, 6);
  const Tensor x = Inputs().normal({kBatch, 4, kWidth});
  const Tensor positions = arange(6) - tensor<int32_t>({0, 2}, {2, 1});  // the second is padded on the left
  const auto attend = [&](const Slice& tokens) {
    return layer(slice(x, 1, tokens),
                 {.key_mask = positions >= 0, .positions = slice(positions, 1, tokens), .cache = &cache});
  };

  const Tensor y = concatenate({attend({0, 3}), attend({3, 4})}, 1);

  EXPECT_THAT(y[Slice{.stop = 1}], IsClose(layer(x[Slice{.stop = 1}])));
  EXPECT_THAT((y[{Slice{1}, Slice{2}}]), IsClose(layer(x[{Slice{1}, Slice{2}}])));
}

TEST(KeyValueCache, ShowsALayerThatIsNotCausalEveryFilledSlot) {
  const MultiHeadAttention layer(kWidth, 2, Rngs(0));
  const KeyValueCache cache = layer.make_cache(kBatch, 8);
  const Tensor x = Inputs().normal({kBatch, 5, kWidth});
  layer(slice(x, 1, {.stop = 2}), {.cache = &cache});

  EXPECT_THAT(layer(slice(x, 1, {2}), {.cache = &cache}), IsClose(slice(layer(x), 1, {2})));
}

TEST(KeyValueCache, SaysWhatWouldWork) {
  const KeyValueCache cache(2, 8, 2, 4);
  const MultiHeadAttention layer(8, 2, Rngs(0));
  const Tensor entry = ones({2, 1, 2, 4});
  const Tensor x = ones({2, 3, 8});

  EXPECT_ERROR(KeyValueCache(2, 0, 2, 4), "KeyValueCache", "capacity is 0");
  EXPECT_ERROR(KeyValueCache(2, 8, 2, 4, {.dtype = DType::i32}), "KeyValueCache", "i32", "f32");
  EXPECT_ERROR(cache.append(ones({3, 1, 2, 4}), entry), "key of f32[3, 1, 2, 4]", "f32[2, tokens, 2, 4]");
  EXPECT_ERROR(cache.append(entry, cast(entry, DType::bf16)), "value of bf16", "needs f32");
  EXPECT_ERROR(cache.append(entry, ones({2, 2, 2, 4})), "same number of tokens");
  EXPECT_ERROR(layer(x, {.memory = x, .cache = &cache}), "memory", "self-attention");
  EXPECT_ERROR(layer(x, {.key_mask = ones({2, 3}, DType::bool_), .cache = &cache}), "key_mask", "[2, 8]");
  EXPECT_THAT(cache.position.value(), HasValues({0}));
}

}  // namespace
}  // namespace weft::test
