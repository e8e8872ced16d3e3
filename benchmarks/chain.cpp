#include <weft/weft.h>

#include <algorithm>
#include <vector>

#include "workloads.h"

namespace bench {
namespace {

using namespace weft;

constexpr int64_t kDefaultOps = 10'000;
constexpr int64_t kWidth = 16;

/// A product, composites, a reduction, a broadcast, a transposition and arithmetic, on [kWidth, kWidth].
struct Link {
  nn::LayerNorm norm;
  nn::Linear linear;

  Tensor operator()(const Tensor& x) const {
    const Tensor h = tanh(linear(norm(x)));
    return x + transpose(softmax(h) * sigmoid(mean(h, -1, true)));
  }
};

using Chain = std::vector<Link>;

Chain make_chain(int64_t links) {
  const Rngs rngs(0);
  Chain chain;
  while (std::ssize(chain) < links) chain.push_back({.norm = {kWidth}, .linear = {kWidth, kWidth, rngs}});
  return chain;
}

ValueAndGrad<Tensor, State> loss_and_gradients(const Chain& chain, const Tensor& input) {
  return value_and_grad(chain, [&] {
    Tensor x = input;
    for (const Link& link : chain) x = link(x);
    return mean(square(x));
  });
}

/// What one more link adds to the traced graph, its gradient included.
int64_t ops_per_link(const Tensor& x) {
  const auto ops = [&](int64_t links) {
    // A printed graph has one assignment for each op.
    const std::string text = to_string(jit(loss_and_gradients).trace(make_chain(links), x));
    int64_t count = 0;
    for (size_t at = text.find(" = "); at != std::string::npos; at = text.find(" = ", at + 1)) ++count;
    return count;
  };
  return ops(2) - ops(1);
}

}  // namespace

support::Figures run_chain(const Settings& settings) {
  const Tensor x = random::normal(random::key(0), {kWidth, kWidth});
  const int64_t per_link = ops_per_link(x);
  const Chain chain = make_chain(std::max<int64_t>(settings.ops.value_or(kDefaultOps) / per_link, 1));
  const int64_t ops = std::ssize(chain) * per_link;

  const auto step = jit(loss_and_gradients);
  double loss = 0;
  const double first = timed([&] { loss = step(chain, x).value.item<double>(); });

  const JitStats stats = step.stats();
  const StageSeconds& stages = stats.stage_seconds;
  return support::Figures{{"params", count_params(chain)}, {"ops", ops}} + compile_figures(stats) +
         support::Figures{{"compile_us_per_op", 1e6 * stats.compile_seconds / static_cast<double>(ops)},
                          {"trace_s", stages.trace},
                          {"simplify_s", stages.simplify},
                          {"lower_s", stages.lower},
                          {"fuse_s", stages.fuse},
                          {"plan_s", stages.plan},
                          {"prepare_s", stages.prepare},
                          {"first_step_s", first},
                          {"loss_first", loss}};
}

}  // namespace bench
