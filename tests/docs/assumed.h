#pragma once

#include <weft/weft.h>

#include <algorithm>
#include <fstream>
#include <iostream>

// The names that the docs' fragments use without defining them. Fragments are never linked, so nothing here
// needs a definition. docs/NAME.md is compiled in `docs::NAME_page`, where its own names hide the common
// ones.
namespace weft::models {
class UNet;
struct GenerationOptions;
}  // namespace weft::models

namespace docs {

using namespace weft;

struct Mlp {
  nn::Linear up, down;
  Tensor operator()(const Tensor& x) const;
};
using Pair = std::pair<Tensor, Tensor>;

extern Rngs rngs;
extern Mlp model;
extern Optimizer optimizer;
extern State grads;
extern Tensor x, y, batch, images, labels, logits;
extern io::TensorDataset<Pair> dataset;
extern io::Loader<Pair> loader, batches, held_out;
extern int64_t steps;

Tensor train_step(Mlp& mlp, Optimizer& adamw, const Tensor& inputs, const Tensor& targets);
extern Jitted<decltype(&train_step)> step;

namespace checkpoints_page {
void train_step(Mlp& mlp, Optimizer& adamw);
}

namespace coming_from_page {
extern docs::Mlp generator, critic;
extern Optimizer generator_optimizer, critic_optimizer;
extern Tensor points, source;
}  // namespace coming_from_page

namespace convolutions_page {
extern Tensor (*train_step)(models::UNet&, Optimizer&, const Tensor&);
}

namespace custom_optimizers_page {
extern Filter projections;
}

namespace data_page {
struct Annotated;
struct Example;
void step(Mlp& mlp, Optimizer& adamw, const Example& examples);
extern io::Loader<Annotated>& held_out;
extern std::vector<Annotated> dataset;
extern int64_t classes;
}  // namespace data_page

namespace data_parallel_page {
using Model = Mlp;
Model make_model(const Rngs& stream);
extern Tensor examples;
extern nn::Accuracy accuracy;
}  // namespace data_parallel_page

namespace files_page {
double train_step();
}

namespace layers_page {
extern Tensor prompt, q, k, v, lengths, more;
extern int64_t padding;
}  // namespace layers_page

namespace optimizers_page {
inline constexpr int kPadding = 0;
extern bool has_stalled;
extern Tensor targets;
}  // namespace optimizers_page

namespace pretrained_page {
extern Tensor prompts;
extern models::GenerationOptions options;
}  // namespace pretrained_page

namespace surgery_page {
struct Gpt {
  Gpt(int64_t layers, const Rngs& stream);
  Param weight;
  WEFT_MODULE(Gpt, weight)
};
extern int64_t config;
extern Jitted<Tensor (*)(Gpt&, Optimizer&, const Tensor&, const Tensor&)> step;
}  // namespace surgery_page

namespace tensors_page {
extern Tensor a, b;
}

}  // namespace docs
