#include <weft/backends/cuda/attention.h>
#include <weft/backends/cuda/fused_attention.h>
#include <weft/backends/cuda/geometry.h>
#include <weft/backends/cuda/recipe.h>
#include <weft/backends/cuda/tiled_attention.h>

#include <algorithm>

namespace weft::detail::cuda {
namespace {

/// Heads are taken a few at a time, so that their scores need no more than this, or than one head's.
constexpr int64_t kMostScoreBytes = int64_t{256} << 20;

/// Attention as products with a kernel between them. Each key head is one entry of their batch, with the
/// queries of all the heads that share it as its rows, so that the sums over those heads are part of the
/// products.
class Unfused {
 public:
  Unfused(const Step& step, const Target& target)
      : recipe_(step, target),
        inputs_(recipe_.operands()
                    .first(step.inputs.size())
                    .subspan(step.op->id == Op::attention ? 0 : kSavedForBackward)),
        causal_(std::get<AttentionAttrs>(step.attrs).causal),
        queries_{inputs_[0].shape[0], inputs_[0].shape[2], inputs_[0].shape[1]},
        key_heads_(inputs_[1].shape[2]),
        keys_(inputs_[1].shape[1]),
        q_(gathered(inputs_[0])),
        k_(gathered(inputs_[1])),
        v_(gathered(inputs_[2])),
        chunk_(
            std::min(q_.shape[0],
                     std::max<int64_t>(kMostScoreBytes / std::max<int64_t>(scores_type(1).bytes(), 1), 1))) {}

  Launch forward() {
    const View out = by_key_head(recipe_.output(0));
    const View products = recipe_.scratch(scores_type(chunk_));
    const View weights = narrowed(products);
    for_each_chunk([&](int64_t first, auto heads, auto scores) {
      recipe_.matmul(heads(q_), transposed(heads(k_)), scores(products));
      add_kernel("AttentionWeights", first, scores(products), {weights, recipe_.output(1)});
      recipe_.matmul(scores(weights), heads(v_), heads(out));
    });
    deliver(out, recipe_.output(0));
    return recipe_.finish();
  }

  Launch backward() {
    const View cotangent = gathered(recipe_.input(0));
    const std::array gradients{by_key_head(recipe_.output(0)), by_key_head(recipe_.output(1)),
                               by_key_head(recipe_.output(2))};
    const View products = recipe_.scratch(scores_type(chunk_));
    const View of_weights = recipe_.scratch(scores_type(chunk_));
    const View weights = narrowed(products);
    const View of_products = narrowed(of_weights);
    for_each_chunk([&](int64_t first, auto heads, auto scores) {
      recipe_.matmul(heads(q_), transposed(heads(k_)), scores(products));
      recipe_.matmul(heads(cotangent), transposed(heads(v_)), scores(of_weights));
      add_kernel("AttentionWeightsBackward", first, scores(products),
                 {weights, recipe_.input(2), of_weights, of_products});
      recipe_.matmul(scores(of_products), heads(k_), heads(gradients[0]));
      recipe_.matmul(transposed(scores(of_products)), heads(q_), heads(gradients[1]));
      recipe_.matmul(transposed(scores(weights)), heads(cotangent), heads(gradients[2]));
    });
    for (size_t i = 0; i < gradients.size(); ++i) deliver(gradients.at(i), recipe_.output(i));
    return recipe_.finish();
  }

 private:
  static View transposed(const View& view) { return view.transposed({0, 2, 1}); }
  static View heads_first(const View& view) { return view.transposed({0, 2, 1, 3}); }

  /// Scratch memory for a [batch, positions, heads, width], as [batch x key heads, rows, width].
  View by_key_head(const View& like) {
    const Shape& shape = like.shape;
    return recipe_.scratch({{shape[0] * key_heads_, shape[2] / key_heads_ * shape[1], shape[3]}, like.dtype});
  }

  View gathered(const View& view) {
    const View copy = by_key_head(view);
    recipe_.copy(heads_first(view), *copy.reshaped(heads_first(view).shape));
    return copy;
  }

  void deliver(const View& from, const View& to) {
    recipe_.copy(heads_first(*from.reshaped(heads_first(to).shape)), to);
  }

  TensorType scores_type(int64_t heads) const { return {{heads, q_.shape[1], keys_}, widen_half(q_.dtype)}; }

  /// Where a kernel writes what it makes of `scores`, in the operands' dtype: over them, if that is theirs.
  View narrowed(const View& scores) {
    return scores.dtype == q_.dtype ? scores : recipe_.scratch({scores.shape, q_.dtype});
  }

  /// `body` gets the chunk's first head, and functions that give its part of all heads and of a chunk's
  /// scores.
  template <class Body>
  void for_each_chunk(const Body& body) {
    for (int64_t first = 0; first < q_.shape[0]; first += chunk_) {
      const int64_t count = std::min(chunk_, q_.shape[0] - first);
      body(
          first, [=](const View& all) { return all.part(0, first, count); },
          [=](const View& scores) { return scores.part(0, 0, count); });
    }
  }

  void add_kernel(std::string_view name, int64_t first_head, const View& products,
                  std::initializer_list<View> rest) {
    if (queries_.elements() == 0) return;
    Recipe::Argument mask = int64_t{0};
    std::string mask_type = "NoMask";
    Shape strides{0, 0, 0, 0};
    if (inputs_.size() > 4) {
      mask = inputs_[4];
      mask_type = device_type(inputs_[4].dtype);
      strides = inputs_[4].broadcast(queries_.followed_by({keys_})).strides;
    }
    const int64_t width = pack_width(recipe_.target(), {products});
    const RowLayout rows(products.shape, width, recipe_.target().gpu);
    std::vector<Recipe::Argument> arguments{products,
                                            inputs_[3],
                                            mask,
                                            std::vector(strides.begin(), strides.end()),
                                            space_fields(queries_),
                                            first_head * q_.shape[1],
                                            causal_,
                                            rows.fields};
    arguments.insert(arguments.end(), rest.begin(), rest.end());
    recipe_.kernel(instance_of(name, q_.dtype, width, mask_type), rows.grid, arguments);
  }

  Recipe recipe_;
  std::span<const View> inputs_;  // q, k, v, the scale and perhaps a mask
  int64_t causal_;
  Shape queries_;  // [batch, heads, queries]
  int64_t key_heads_;
  int64_t keys_;
  View q_, k_, v_;
  int64_t chunk_;
};

}  // namespace

Launch prepare_attention(const Step& step, const Target& target) {
  if (std::optional<Launch> fused = prepare_fused_attention(step, target)) return std::move(*fused);
  if (std::optional<Launch> tiled = prepare_tiled_attention(step, target)) return std::move(*tiled);
  Unfused unfused(step, target);
  return step.op->id == Op::attention ? unfused.forward() : unfused.backward();
}

}  // namespace weft::detail::cuda
