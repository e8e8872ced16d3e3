#include <weft/core/ops.h>
#include <weft/graph/transforms/jit.h>

#include <algorithm>
#include <vector>

#include "workloads.h"

namespace bench {
namespace {

using namespace weft;

constexpr int64_t kDefaultDim = 1000;

/// bf16 [dim, dim], written straight into its buffer so that making it does not set the peak memory.
/// Each row is a window, one element further on, into the same normal draws.
Tensor make_weight(int64_t dim) {
  const Tensor draws = random::normal(random::key(0), {2 * dim}, DType::bf16);
  std::vector<std::byte> source(draws.bytes());
  draws.copy_bytes_to(source);
  const int64_t element = size_of(DType::bf16);
  return from_bytes({dim, dim}, DType::bf16, [&](std::span<std::byte> bytes) {
    for (int64_t row = 0; row < dim; ++row) {
      std::copy_n(&source[row * element], dim * element, &bytes[row * dim * element]);
    }
  });
}

template <class F, class... Args>
support::Figures time_calls(const Budget& budget, const Jitted<F>& function, const Args&... args) {
  const auto call = [&] { function(args...); };
  const double first = timed(call);
  return compile_figures(function.stats()) + step_figures(first, time_within(budget, call).seconds);
}

}  // namespace

support::Figures run_closure(const Settings& settings) {
  const int64_t dim = settings.dim.value_or(kDefaultDim);
  const Tensor weight = make_weight(dim);
  const Tensor x = ones({dim}, DType::bf16);

  const support::Figures setup{{"params", weight.size()},
                               {"dim", dim},
                               {"weights", settings.pass_weight ? "argument" : "closed"},
                               {"weight_mb", mebibytes(weight.bytes())}};
  if (settings.pass_weight) return setup + time_calls(settings.budget, jit(matmul), weight, x);
  return setup + time_calls(settings.budget, jit([&](const Tensor& v) { return matmul(weight, v); }), x);
}

}  // namespace bench
