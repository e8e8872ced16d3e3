#include "decoder.h"

namespace bench {
namespace {

using namespace weft;

constexpr int64_t kLargestBatch = 40;

}  // namespace

support::Figures run_shapes(const Settings& settings) {
  const int64_t shapes = settings.budget.steps;
  if (shapes < kQuarters) fail("got --steps ", shapes, ", but shapes needs ", kQuarters, " or more");
  TransformerSizes sizes{.layers = settings.layers.value_or(2),
                         .width = 32,
                         .heads = 4,
                         .hidden = 128,
                         .vocabulary = 256,
                         .positions = (shapes + kLargestBatch - 1) / kLargestBatch};
  const Rngs rngs(0);
  Decoder model = make_decoder(sizes, settings, rngs);
  Optimizer optimizer(model, transformer_adamw());
  const auto step = jit(TrainingStep{}, {.on_retrace = OnRetrace::allow});

  // Shuffled, or the later quarters would need more memory just for having the longer sequences.
  const auto order = random::permutation(rngs(), shapes).to_vector<int64_t>();
  std::vector<double> seconds;
  support::Figures memory{{"rss_before_mb", resident_mib()}};
  for (int64_t quarter = 1; quarter <= kQuarters; ++quarter) {
    while (std::ssize(seconds) < shapes * quarter / kQuarters) {
      const int64_t shape = order[seconds.size()];
      sizes.batch = 1 + shape % kLargestBatch;
      sizes.tokens = 1 + shape / kLargestBatch;
      const Tensor ids = random_ids(sizes, rngs);
      const Tensor targets = random_ids(sizes, rngs);
      seconds.push_back(timed([&] { step(model, optimizer, ids, targets).item<double>(); }));
    }
    memory.push_back(resident_after_quarter(quarter));
  }

  return support::Figures{
             {"layers", std::ssize(model.blocks)}, {"params", count_params(model)}, {"shapes", shapes}} +
         compile_figures(step.stats()) + step_figures(seconds.front(), {seconds.begin() + 1, seconds.end()}) +
         memory;
}

}  // namespace bench
