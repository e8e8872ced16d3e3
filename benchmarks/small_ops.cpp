#include <weft/weft.h>

#include "workloads.h"

namespace bench {

support::Figures run_small_ops(const Settings& settings) {
  using namespace weft;
  constexpr int kTurns = 200;  // of five ops, so that a step's milliseconds are an op's microseconds
  const Rngs rngs(0);
  const Tensor start = random::normal(rngs(), {8, 8});
  const Tensor weight = random::normal(rngs(), {8, 8});
  const auto step = [&] {
    Tensor x = start;
    Tensor total;
    for (int turn = 0; turn < kTurns; ++turn) {
      x = tanh(matmul(x, weight) * 0.5 + start);
      total = sum(x);
    }
    return total.item<double>();
  };
  return time_steps(step, settings.budget);
}

}  // namespace bench
