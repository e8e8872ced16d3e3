#include "decoder.h"

namespace bench {

using namespace weft;

Tensor CausalAttention::operator()(const Tensor& x) const {
  std::vector<Tensor> parts = split(query_key_value(x), 3, -1);
  for (Tensor& part : parts) part = unflatten(part, -1, {heads, -1});
  if (!cache) return output(flatten(attention(parts[0], parts[1], parts[2], {.causal = true}), -2));

  const auto [keys, values, mask] = cache->append(parts[1], parts[2]);
  return output(flatten(attention(parts[0], keys, values, {.mask = mask}), -2));
}

Tensor DecoderBlock::operator()(Tensor x, const Tensor& memory) const {
  x += attention(attention_norm(x));
  if (cross) x += cross->attention(cross->norm(x), {.memory = memory});
  return x + feed_forward(feed_forward_norm(x));
}

Tensor Decoder::operator()(const Tensor& ids, const Tensor& targets, const Tensor& memory) const {
  const Tensor x = tokens(ids) + positions.weight.value()[Slice{.stop = ids.shape(1)}];
  return nn::cross_entropy(tokens.logits(norm(run_blocks(x, memory))), targets);
}

Tensor Decoder::run_blocks(Tensor x, const Tensor& memory) const {
  const auto run_block = [&](const Tensor& input, const DecoderBlock& block) {
    return remat_blocks ? remat(block)(input, memory) : block(input, memory);
  };
  if (scan_blocks) return scan(run_block, x, blocks);
  for (const DecoderBlock& block : blocks) x = run_block(x, block);
  return x;
}

Decoder make_decoder(const TransformerSizes& sizes, const Settings& settings, const Rngs& rngs) {
  const int64_t width = sizes.width;
  Decoder model{.tokens = make_embedding(sizes.vocabulary, sizes, rngs),
                .positions = make_embedding(sizes.positions, sizes, rngs),
                .norm = {width},
                .scan_blocks = settings.scan,
                .remat_blocks = settings.remat};
  for (int64_t layer = 0; layer < sizes.layers; ++layer) {
    model.blocks.push_back({
        .attention_norm = {width},
        .attention = {.query_key_value = {width, 3 * width, rngs},
                      .output = {width, width, rngs},
                      .heads = sizes.heads},
        .feed_forward_norm = {width},
        .feed_forward = make_feed_forward(sizes, gelu_tanh, rngs),
    });
  }
  return model;
}

}  // namespace bench
