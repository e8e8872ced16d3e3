// An optimizer that Weft does not have, written as a rule for one tensor, and a small GPT trained with it.
//
//     ./run custom_optimizer
//     ./run custom_optimizer --rank 8 --period 20
//
// docs/custom_optimizers.md explains the rule.

#include <weft/core/ops/linalg.h>
#include <weft/weft.h>

#include <algorithm>
#include <format>
#include <iostream>

#include "support/byte_gpt.h"
#include "support/corpus.h"
#include "support/example.h"
#include "support/training.h"

using namespace weft;

namespace {

/// Adam on a matrix's gradient as its `rank` leading singular vectors see it, which keeps the moments small
/// (after Zhao et al., "GaLore: memory-efficient LLM training by gradient low-rank projection", 2024).
struct LowRankAdam {
  int64_t rank = 32;
  int64_t period = 25;
  double b1 = 0.9;
  double b2 = 0.99;

  struct Slots {
    Tensor basis;  // [rows, rank]
    Tensor m, v;   // [rank, columns]
  };

  Slots init(const Tensor& param) const {
    const int64_t kept = std::min({rank, param.shape(0), param.shape(1)});
    const Tensor moment = zeros({kept, param.shape(1)}, param.dtype());
    return {zeros({param.shape(0), kept}, param.dtype()), moment, moment};
  }

  Tensor update(const Tensor& grad, Slots& slots, const optim::Step& step) const {
    const auto refreshed = [&] {
      const Tensor basis = linalg::svd(grad).u[{ellipsis, Slice{.stop = slots.basis.shape(1)}}];
      // The momentum keeps its direction, and so takes new coordinates.
      return Slots{basis, matmul(matmul(transpose(basis), slots.basis), slots.m), slots.v};
    };
    slots = cond(remainder(step.count, period) == 0, refreshed, [&] { return slots; });

    const Tensor g = matmul(transpose(slots.basis), grad);
    const Tensor t = cast(step.count + 1, grad.dtype());
    slots.m = b1 * slots.m + (1 - b1) * g;
    slots.v = b2 * slots.v + (1 - b2) * square(g);
    return matmul(slots.basis, slots.m / (1 - pow(b1, t)) / (sqrt(slots.v / (1 - pow(b2, t))) + 1e-8));
  }
};

struct Config {
  support::GptConfig gpt;
  LowRankAdam rule;
  double learning_rate = 3e-3;
};

optim::Transformation make_transformation(const Config& config, int64_t steps) {
  const Filter projections = path("blocks.*.attention.**") || path("blocks.*.feed_forward.**");
  const auto rate = optim::warmup_cosine_schedule(
      {.peak = config.learning_rate, .warmup_steps = steps / 20, .total_steps = steps});
  return optim::chain(
      optim::check_finite(), optim::clip_by_global_norm(1.0),
      optim::partition({{projections, optim::per_tensor(config.rule)}, {everything, optim::scale_by_adam()}}),
      optim::scale_by_learning_rate(rate));
}

int64_t count_elements(const State& tensors) {
  int64_t total = 0;
  for (const auto& [name, value] : tensors) total += value.size();
  return total;
}

support::Figures run(const support::Example& example, const Config& config) {
  const support::Corpus corpus = support::read_corpus(config.gpt);
  const Rngs rngs(example.seed());
  const support::Gpt model = support::make_gpt(config.gpt, corpus.vocabulary.size(), rngs);
  const Optimizer optimizer(model, make_transformation(config, example.steps()));

  const auto train_step = jit([&] {
    const support::TextBatch batch = support::random_batch(rngs(), corpus.training_ids, config.gpt);
    auto [loss, grads] =
        value_and_grad(model, [&] { return nn::cross_entropy(model(batch.inputs), batch.targets); });
    optimizer.update(model, grads);
    return loss;
  });

  support::Training training(example, {{"model", model}, {"optimizer", optimizer}, {"rngs", rngs}});
  while (training.next_step()) {
    const auto loss = train_step().item<double>();
    training.record("loss", loss);
    training.progress().set_status(std::format("loss {:.3f}", loss));
  }

  const double val_loss = support::measure_loss(model, corpus.validation_ids, config.gpt);
  const int64_t state_size = count_elements(state(optimizer));
  std::cout << std::format("val_loss {:.4f}; the step compiled in {:.3f} s\n", val_loss,
                           train_step.stats().compile_seconds);
  std::cout << std::format("the optimizer keeps {} numbers, where Adam would keep {}\n", state_size,
                           2 * count_params(model));
  return {{"params", count_params(model)},
          {"optimizer_state", state_size},
          {"steps", example.steps()},
          {"val_loss", val_loss},
          {"compile_s", train_step.stats().compile_seconds}};
}

}  // namespace

int main(int argc, char** argv) {
  Config config;
  support::Example example("custom_optimizer",
                           "Trains a small GPT with an optimizer from outside the library.",
                           /*default_steps=*/500);
  support::CommandLine& flags = example.flags();
  support::add_gpt_flags(flags, config.gpt);
  flags.real("--learning-rate", config.learning_rate, "Peak learning rate");
  flags.integer("--rank", config.rule.rank, "Directions kept for each matrix");
  flags.integer("--period", config.rule.period, "Steps between refreshes of those directions",
                {1, 1'000'000'000});
  return example.run(argc, argv, [&] { return run(example, config); });
}
