#pragma once

#include <weft/graph/module/filter.h>
#include <weft/graph/module/reflect.h>
#include <weft/nn/dropout.h>
#include <weft/nn/linear.h>

#include <optional>
#include <string>
#include <type_traits>
#include <vector>

// Low-rank adaptation (Hu et al., 2021): fine-tuning that trains two thin matrices beside a frozen weight.
//
//     nn::add_lora(model, path("**.query") || path("**.value"), rngs, {.rank = 8});
//     const Filter trained = of<nn::LoraParam> || path("classifier.**");
//     Optimizer optimizer(model, optim::adamw({.learning_rate = 1e-3}), trained);
//     ... value_and_grad(model, trained, loss) ...
//     io::save_safetensors("adapters.safetensors", state(model, trained));
//     nn::merge_lora(model);
namespace weft {
namespace nn {

/// The kind of an adapter's matrices: `of<nn::LoraParam>` chooses them, and nothing else. Adding adapters
/// freezes nothing by itself, so give that filter to both `value_and_grad` and the `Optimizer`.
struct LoraParam : Param {
  using Param::Param;
};

struct LoraOptions {
  /// The width between the two matrices.
  int64_t rank = 8;
  /// The adapter's output is multiplied by alpha / rank.
  double alpha = 16;
  /// The rate of a `Dropout` on the adapter's input. The base layer sees all of it.
  double dropout = 0;
};

/// base(x) + scale * x down^T up^T. `up` starts at zero, so a new adapter changes no output.
///
/// The matrices lie on the base's device and have its dtype, except that they are f32 beside a 16-bit weight,
/// which would round small updates away.
class Lora {
 public:
  /// If it throws, `layer` is left as it was.
  Lora(Linear&& layer, const Rngs& rngs, const LoraOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  /// A plain layer with the same outputs in `Mode::eval`: its weight is base.weight + scale * up down. That
  /// is a new variable, so whatever the base's weight is tied to keeps its value. The bias is the base's own.
  Linear merged() const;

  LoraParam down;  // [rank, in_features]
  LoraParam up;    // [out_features, rank]
  /// alpha / rank.
  double scale;
  std::optional<Dropout> dropout;
  Linear base;

  WEFT_MODULE(Lora, down, up, scale, dropout, base)
};

}  // namespace nn

namespace detail {
std::vector<std::string> add_lora_to(TreeRef model, const Filter& layers, const Rngs& rngs,
                                     const nn::LoraOptions& options);
std::vector<std::string> merge_lora_in(TreeRef model);
}  // namespace detail

namespace nn {

/// Wraps each `Linear` whose own path `layers` chooses, as `path("**.query")` does, and returns those paths.
/// `query.weight` becomes `query.base.weight`, beside `query.down` and `query.up`. The adapters take the
/// model's mode. Make the optimizer afterwards.
///
/// Each chosen layer must lie in an `Any<Tensor(const Tensor&)>`, as those of `Sequential`,
/// `MultiHeadAttention` and the pretrained models do. If one does not or has an adapter already, or if none
/// is chosen, it throws and changes nothing.
template <class Model>
  requires(!std::is_const_v<Model>)
std::vector<std::string> add_lora(Model& model, const Filter& layers, const Rngs& rngs,
                                  const LoraOptions& options = {}) {
  return detail::add_lora_to(detail::tree_ref(model), layers, rngs, options);
}

/// Replaces every `Lora` with its `merged()` layer, and returns their paths. The model then has the paths
/// and the speed that it had before `add_lora`. To go on training too, merge a `clone`.
template <class Model>
  requires(!std::is_const_v<Model>)
std::vector<std::string> merge_lora(Model& model) {
  return detail::merge_lora_in(detail::tree_ref(model));
}

}  // namespace nn
}  // namespace weft
