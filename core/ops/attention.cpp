#include <weft/core/autocast.h>
#include <weft/core/ops/common.h>

#include <cmath>

namespace weft {

using namespace detail;

namespace {

constexpr size_t kMaskPosition = 4;

/// Attention written out, on tensors laid out as [batch, heads, positions, width].
struct Unfused {
  Tensor query, key, value;  // the key heads repeated for each query head
  Tensor weights;            // [batch, heads, queries, keys]
  Tensor log_total;          // [batch, heads, 2, queries]: the largest score, and the rest

  Unfused(TensorSpan inputs, const Attrs& attrs) : query(swapaxes(inputs[0], 1, 2)) {
    const int64_t group = inputs[0].shape(2) / inputs[1].shape(2);
    key = repeat(swapaxes(inputs[1], 1, 2), group, 1);
    value = repeat(swapaxes(inputs[2], 1, 2), group, 1);

    Tensor scores = matmul(query, swapaxes(key, 2, 3)) * inputs[3];
    if (inputs.size() > kMaskPosition) {
      const Tensor& mask = inputs[kMaskPosition];
      scores = mask.dtype() == DType::bool_ ? where(mask, scores, -kInfinity) : scores + mask;
    }
    const int64_t queries = query.shape(2);
    const int64_t keys = key.shape(2);
    if (std::get<AttentionAttrs>(attrs).causal) {
      scores = where(tril(ones({queries, keys}, DType::bool_), keys - queries), scores, -kInfinity);
    }

    // A query that sees nothing has scores of -inf throughout: its weights must come out as 0, not 0 / 0.
    const Tensor largest = keys > 0 ? max(stop_gradient(scores), -1, true) : wide_scalar(-kInfinity, scores);
    const Tensor shift = where(largest == -kInfinity, 0, largest);
    const Tensor unnormalized = exp(scores - shift);
    const Tensor total = sum(unnormalized, -1, true);
    weights = unnormalized / where(total == 0, 1, total);
    log_total = squeeze(stack({broadcast_to(largest, total.shape()), log(total)}, 2), -1);
  }
};

Tensors define_attention(TensorSpan inputs, const Attrs& attrs) {
  const Unfused parts(inputs, attrs);
  return {swapaxes(matmul(parts.weights, parts.value), 1, 2), parts.log_total};
}

// The saved output and logsumexp are for fused kernels. Leaving them unused makes this a function of
// attention's inputs alone, which is what a second derivative needs.
Tensors define_attention_backward(TensorSpan inputs, const Attrs& attrs) {
  const TensorSpan forward = inputs.subspan(3);
  const Unfused parts(forward, attrs);
  const Tensor g = swapaxes(inputs[0], 1, 2);
  const Tensor of_weights = matmul(g, swapaxes(parts.value, 2, 3));
  const Tensor of_scores =
      parts.weights * (of_weights - sum(of_weights * parts.weights, -1, true)) * forward[3];
  const auto sum_groups = [&](const Tensor& per_head) {
    return swapaxes(sum(unflatten(per_head, 1, {forward[1].shape(2), -1}), 2), 1, 2);
  };
  return {swapaxes(matmul(of_scores, parts.key), 1, 2),
          sum_groups(matmul(swapaxes(of_scores, 2, 3), parts.query)),
          sum_groups(matmul(swapaxes(parts.weights, 2, 3), g))};
}

Tensors attention_vjp(const VjpArgs& a) {
  // A mask's gradient is as large as the scores, so nothing is saved by fusing: use the definition.
  if (a.inputs.size() > kMaskPosition && a.wanted[kMaskPosition]) return {};
  Tensors inputs{a.cotangent(), a.outputs[0], a.outputs[1]};
  inputs.insert(inputs.end(), a.inputs.begin(), a.inputs.end());
  return apply_op(def_of(Op::attention_backward), span_of(inputs), a.attrs);
}

constexpr std::array kOps{
    OpDef{.id = Op::attention,
          .name = "attention",
          .kind = OpKind::composite,
          .infer = [](std::string_view /*name*/, TypeSpan inputs, const Attrs& /*attrs*/) -> TensorTypes {
            const auto& [query, dtype] = inputs[0];
            return {{query.with(3, inputs[2].shape[3]), dtype},
                    {{query[0], query[2], 2, query[1]}, widen_half(dtype)}};
          },
          .vjp = attention_vjp,
          .decomposition = define_attention},
    OpDef{.id = Op::attention_backward,
          .name = "attention_backward",
          .kind = OpKind::composite,
          .infer = [](std::string_view /*name*/, TypeSpan inputs, const Attrs& /*attrs*/) -> TensorTypes {
            return {inputs[3], inputs[4], inputs[5]};
          },
          .decomposition = define_attention_backward},
};

void check_operands(const Tensor& query, const Tensor& key, const Tensor& value) {
  const auto complain = [&](std::string_view remedy) {
    fail("attention: got query ", type_of(query), ", key ", type_of(key), " and value ", type_of(value), "; ",
         remedy);
  };
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4) {
    complain("each must be [batch, positions, heads, width]");
  }
  if (!is_floating(query.dtype()) || key.dtype() != query.dtype() || value.dtype() != query.dtype()) {
    complain("all must have one floating-point dtype");
  }
  if (key.shape().slice(0, 3) != value.shape().slice(0, 3)) {
    complain("key and value must agree in batch, positions and heads, their first three axes");
  }
  if (key.shape(0) != query.shape(0) || key.shape(3) != query.shape(3)) {
    complain("query and key must agree in batch and width, their first and last axes");
  }
  if (query.shape(2) == 0 || key.shape(2) == 0 || query.shape(2) % key.shape(2) != 0) {
    complain("the query's heads (axis 2) must be a positive multiple of the key's");
  }
}

Tensor prepare_mask(Tensor mask, const Tensor& query, const Tensor& key) {
  const Shape scores{query.shape(0), query.shape(2), query.shape(1), key.shape(1)};
  if (!broadcasts_to(mask.shape(), scores)) {
    fail("attention: the mask has shape ", mask.shape(), ", but must broadcast to ", scores,
         " ([batch, heads, queries, keys]); a padding mask is [batch, 1, 1, keys]");
  }
  if (is_integer(mask.dtype())) {
    fail("attention: the mask is ", type_of(mask), ", but must be bool (true to attend, as in mask != 0) ",
         "or floating-point (added to the scores)");
  }
  while (mask.rank() < scores.rank()) mask = expand_dims(mask, 0);
  return mask.dtype() == DType::bool_ ? mask : cast(mask, widen_half(query.dtype()));
}

}  // namespace

std::span<const OpDef> detail::attention_ops() { return kOps; }

Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const AttentionOptions& options) {
  check_operands(query, key, value);
  const double width = static_cast<double>(std::max<int64_t>(query.shape(3), 1));
  const DType working = product_dtype(query.dtype());
  Tensors inputs{cast(query, working), cast(key, working), cast(value, working),
                 wide_scalar(options.scale.value_or(1 / std::sqrt(width)), query)};
  if (options.mask.defined()) inputs.push_back(prepare_mask(options.mask, query, key));
  return cast(apply_op(def_of(Op::attention), span_of(inputs), AttentionAttrs{options.causal}).front(),
              query.dtype());
}

}  // namespace weft
