#include <weft/core/checks.h>
#include <weft/core/ops/activations.h>
#include <weft/models/pretrained/parts.h>

#include <utility>

namespace weft::detail {

models::Projection make_projection(int64_t in_features, int64_t out_features, double stddev, const Rngs& rngs,
                                   bool bias) {
  return nn::Linear(in_features, out_features, rngs,
                    {.bias = bias, .weight_init = nn::init::normal(stddev), .bias_init = nn::init::zeros()});
}

models::Activation activation_named(std::string_view name) {
  if (name == "gelu") return gelu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh") return gelu_tanh;
  if (name == "relu") return relu;
  if (name == "silu" || name == "swish") return silu;
  fail("the activation \"", name,
       "\" is not supported; those that are: gelu, gelu_new, gelu_pytorch_tanh, relu, silu and swish");
}

void require_token_ids(std::string_view who, const Tensor& ids, int64_t positions) {
  require_defined(who, "ids", ids);
  if (ids.rank() != 2 || !is_integer(ids.dtype()) || ids.shape(1) == 0) {
    fail(who, ": got ids of ", ids.dtype(), ids.shape(),
         " but needs integers of shape [batch, length], with at least one token");
  }
  if (ids.shape(1) > positions) {
    fail(who, ": the text has ", ids.shape(1), " tokens, but the model has only ", positions,
         " positions; truncate it to ", positions, " tokens, or split it into pieces");
  }
}

std::vector<int32_t> as_tokens(std::span<const int64_t> ids) {
  std::vector<int32_t> tokens;
  for (const int64_t id : ids) {
    if (!std::in_range<int32_t>(id))
      fail("generate: the model's config names the token ", id,
           ", which no vocabulary has; correct the config");
    tokens.push_back(static_cast<int32_t>(id));
  }
  return tokens;
}

std::vector<nn::KeyValueCache> make_caches(std::string_view who, const nn::Embedding& positions,
                                           int64_t layers, int64_t heads, int64_t batch, int64_t capacity) {
  if (capacity > positions.count()) {
    fail(who, ": a cache for ", capacity, " tokens exceeds the model's ", positions.count(),
         " positions; make it no larger than that");
  }
  const Tensor table = positions.weight.value();
  const DeviceScope beside_weights(table.device());
  std::vector<nn::KeyValueCache> caches;
  while (std::ssize(caches) < layers) {
    caches.emplace_back(batch, capacity, heads, positions.width() / heads,
                        nn::KeyValueCacheOptions{.dtype = table.dtype()});
  }
  return caches;
}

}  // namespace weft::detail
