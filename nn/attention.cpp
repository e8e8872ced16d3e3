#include <weft/core/ops/attention.h>
#include <weft/core/ops/logic.h>
#include <weft/core/ops/movement.h>
#include <weft/graph/module/for_each.h>
#include <weft/nn/attention.h>
#include <weft/nn/detail/checks.h>

#include <cmath>
#include <limits>

namespace weft::nn {
namespace {

constexpr std::string_view kName = "MultiHeadAttention";

LinearOptions projection_options(const MultiHeadAttentionOptions& options, const Initializer& fallback) {
  return {.bias = options.bias,
          .weight_init = options.weight_init ? options.weight_init : fallback,
          .bias_init = options.bias_init ? options.bias_init : init::zeros(),
          .dtype = options.dtype};
}

LinearOptions output_options(const MultiHeadAttentionOptions& options) {
  LinearOptions chosen = projection_options(options, /*fallback=*/{});
  if (options.output_init) chosen.weight_init = options.output_init;
  return chosen;
}

using Projection = MultiHeadAttention::Projection;

void check_sequence(std::string_view what, const Tensor& sequence, const Projection& projection,
                    int64_t width) {
  detail::require_defined(kName, what, sequence);
  if (sequence.rank() != 3 || sequence.shape(-1) != width) {
    fail(kName, ": got ", what, " of shape ", sequence.shape(), " but needs [batch, length, ", width, "]");
  }
  if (const auto* layer = projection.get_if<Linear>())
    detail::require_fits_weight(kName, what, sequence, layer->weight.value());
}

void check_memory(const Tensor& memory, const Tensor& x, const Projection& key, int64_t width) {
  if (!memory.defined()) {
    if (width == x.shape(-1)) return;
    fail(kName, ": got no memory, but takes its keys from one of width ", width,
         "; call it as attention(x, {.memory = memory})");
  }
  check_sequence("memory", memory, key, width);
  if (memory.shape(0) != x.shape(0)) {
    fail(kName, ": got input of shape ", x.shape(), " and memory of shape ", memory.shape(),
         "; their batch sizes must be equal");
  }
}

void check_optional_inputs(const AttentionInputs& inputs, bool has_rotary) {
  if (has_rotary && inputs.memory.defined()) {
    fail(kName,
         ": got a memory, but rotary positions relate a sequence to itself; use a layer without "
         "rotary for cross-attention");
  }
  if (!has_rotary && inputs.positions.defined()) {
    fail(kName, ": got positions but has no use for them; build it with {.rotary = nn::RotaryOptions{}}");
  }
  if (inputs.cache != nullptr && inputs.memory.defined()) {
    fail(kName, ": got both a memory and a cache, but a cache is for self-attention; leave one out");
  }
}

/// `mask`, which may be undefined, hiding also what the bools `visible` hide.
Tensor restrict_mask(const Tensor& mask, const Tensor& visible) {
  if (!mask.defined()) return visible;
  if (mask.dtype() == DType::bool_) return mask & visible;
  return where(visible, mask, -std::numeric_limits<double>::infinity());
}

/// `mask` and `key_mask` as one, for `scores` of shape [batch, heads, queries, keys].
Tensor combine_masks(const Tensor& mask, const Tensor& key_mask, const Shape& scores) {
  if (mask.defined() && (is_integer(mask.dtype()) || !detail::broadcasts_to(mask.shape(), scores))) {
    fail(kName, ": got a mask of ", mask.dtype(), mask.shape(),
         " but needs bools or floats that broadcast to [batch, heads, queries, keys], here ", scores,
         "; padding of shape [batch, keys] goes in key_mask");
  }
  if (!key_mask.defined()) return mask;

  const Shape batch_by_keys{scores[0], scores[3]};
  if (key_mask.dtype() != DType::bool_ || key_mask.shape() != batch_by_keys) {
    fail(kName, ": got a key_mask of ", key_mask.dtype(), key_mask.shape(),
         " but needs bools of shape [batch, keys], here ", batch_by_keys);
  }
  return restrict_mask(mask, reshape(key_mask, {scores[0], 1, 1, scores[3]}));
}

}  // namespace

/// The constructor's arguments, checked and with their defaults filled in.
struct MultiHeadAttention::Sizes {
  Sizes(int64_t width, int64_t heads, const MultiHeadAttentionOptions& options)
      : width(detail::require_size(kName, "width", width)),
        memory_width(detail::require_size(kName, "memory_width", options.memory_width.value_or(width))),
        heads(detail::require_size(kName, "heads", heads)),
        key_heads(detail::require_size(kName, "key_heads", options.key_heads.value_or(heads))),
        head_width(options.head_width.value_or(width / heads)) {
    if (!options.head_width && width % heads != 0) {
      fail(kName, ": cannot divide a width of ", width, " among ", heads,
           " heads; choose a head count that divides ", width, ", or set head_width");
    }
    detail::require_size(kName, "head_width", head_width);
    if (heads % key_heads != 0) {
      fail(kName, ": cannot share ", key_heads, " key heads among ", heads,
           " heads; choose key_heads that divides ", heads);
    }
  }

  /// PyTorch draws query, key and value as one stacked matrix when they read the same width.
  Initializer default_init() const {
    if (memory_width != width) return init::xavier_uniform();
    const int64_t stacked_rows = (heads + 2 * key_heads) * head_width;
    const double bound = std::sqrt(6 / static_cast<double>(width + stacked_rows));
    return init::uniform(-bound, bound);
  }

  int64_t width;
  int64_t memory_width;
  int64_t heads;
  int64_t key_heads;
  int64_t head_width;
};

MultiHeadAttention::MultiHeadAttention(int64_t width, int64_t heads, const Rngs& rngs,
                                       const MultiHeadAttentionOptions& options)
    : MultiHeadAttention(Sizes(width, heads, options), rngs, options) {}

MultiHeadAttention::MultiHeadAttention(const Sizes& sizes, const Rngs& rngs,
                                       const MultiHeadAttentionOptions& options)
    : query(Linear(sizes.width, sizes.heads * sizes.head_width, rngs,
                   projection_options(options, sizes.default_init()))),
      key(Linear(sizes.memory_width, sizes.key_heads * sizes.head_width, rngs,
                 projection_options(options, sizes.default_init()))),
      value(Linear(sizes.memory_width, sizes.key_heads * sizes.head_width, rngs,
                   projection_options(options, sizes.default_init()))),
      output(Linear(sizes.heads * sizes.head_width, sizes.width, rngs, output_options(options))),
      width(sizes.width),
      memory_width(sizes.memory_width),
      key_heads(sizes.key_heads),
      head_width(sizes.head_width),
      causal(options.causal),
      rotary(options.rotary) {}

Tensor MultiHeadAttention::operator()(const Tensor& x, const AttentionInputs& inputs) const {
  check_sequence("input", x, query, width);
  check_memory(inputs.memory, x, key, memory_width);
  check_optional_inputs(inputs, rotary.has_value());

  const KeyValueCache* cache = inputs.cache;
  const auto split_heads = [&](const Tensor& projected) {
    return unflatten(projected, -1, {projected.shape(-1) / head_width, head_width});
  };
  const auto rotate = [&](const Tensor& heads) {
    if (!rotary) return heads;
    if (inputs.positions.defined()) return nn::rotary(heads, inputs.positions, *rotary);
    return cache != nullptr ? nn::rotary(heads, cache->next_positions(x.shape(1)), *rotary)
                            : nn::rotary(heads, *rotary);
  };
  const Tensor& source = inputs.memory.defined() ? inputs.memory : x;
  const Tensor q = rotate(split_heads(query(x)));     // [batch, queries, heads, head_width]
  const Tensor k = rotate(split_heads(key(source)));  // [batch, keys, key_heads, head_width]
  const Tensor v = split_heads(value(source));

  const int64_t key_count = cache != nullptr ? cache->capacity() : k.shape(1);
  const Tensor mask =
      combine_masks(inputs.mask, inputs.key_mask, {q.shape(0), q.shape(2), q.shape(1), key_count});
  if (cache == nullptr) return output(flatten(attention(q, k, v, {.mask = mask, .causal = causal}), -2));

  const auto [keys, values, causal_mask] = cache->append(k, v);
  // The last token sees every slot that is filled.
  const Tensor visible = causal ? causal_mask : causal_mask[Slice{.start = -1}];
  return output(flatten(attention(q, keys, values, {.mask = restrict_mask(mask, visible)}), -2));
}

KeyValueCache MultiHeadAttention::make_cache(int64_t batch, int64_t capacity) const {
  Tensor weight;
  for_each_module<Linear>(key, [&](const Linear& layer) { weight = layer.weight.value(); });
  if (!weight.defined()) {
    fail(kName, ": its key projection holds no Linear, so the cache's dtype and device are unknown; ",
         "construct the KeyValueCache yourself");
  }
  const DeviceScope beside_weights(weight.device());
  return {batch, capacity, key_heads, head_width, {.dtype = weight.dtype()}};
}

}  // namespace weft::nn
