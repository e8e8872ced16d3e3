#include "core/transform_cases.h"

#include <weft/graph/transforms/control_flow.h>
#include <weft/graph/transforms/custom_vjp.h>
#include <weft/graph/transforms/remat.h>
#include <weft/graph/transforms/subroutine.h>

namespace weft::test {
namespace {

using In = const TensorList&;
using X = const Tensor&;

Tensor call_twice(In x) {
  detail::Subroutine step(
      [](std::span<const Tensor> in) { return TensorList{tanh(in[0]) * in[1], in[0] + 1}; });
  const TensorList results = step(step(x));
  return results[0] - results[1];
}

Tensor recompute(In x) {
  return remat([&] { return tanh(x[0]) * x[1]; })();
}

Tensor branch(In x) {
  return cond(x[0], [&] { return x[1] * x[2]; }, [&] { return -x[1]; });
}

/// Adds `x[1]` to `x[0]` once for each step from `x[2]` up to 3.
Tensor repeat_addition(In x, const WhileOptions& options) {
  const auto goes_on = [](In carry) { return carry[1] < 3; };
  const auto add = [&](In carry) { return TensorList{carry[0] + x[1], carry[1] + 1}; };
  return while_loop(goes_on, add, TensorList{x[0], x[2]}, options)[0];
}

Tensor scan_rows(In x, const ScanOptions& options) {
  const auto turn = [&](X carry, X row) { return std::pair(maximum(carry, row) * x[2], carry - row); };
  const auto [last, rows] = scan(turn, x[0], x[1], options);
  return concatenate({expand_dims(last, 0), rows});
}

Tensor multiply_with_own_rule(In x) {
  const auto backward = [](X a, X b, X /*product*/, X g) { return std::pair(g * b, g * a); };
  return custom_vjp([](X a, X b) { return a * b; }, backward)(x[0], x[1]);
}

}  // namespace

std::vector<OpCase> transform_cases() {
  constexpr std::span<const DType> kFloats = kFloatDTypes;
  const std::vector<InputSpec> two{{"mn"}, {"mn"}};
  const std::vector<InputSpec> counted{{"mn"}, {"n"}, {"", Content::coarse}};
  const std::vector<InputSpec> rows{{"n"}, {"mn"}, {"n"}};
  return {
      {"call", kFloats, two, call_twice},
      {"remat", kFloats, two, recompute},
      {"cond", kFloats, {{"", Content::mask}, {"mn"}, {"n"}}, branch, kBitExact},
      {"while_loop", kFloats, counted, [](In x) { return repeat_addition(x, {}); },
       kBitExact | kNoDifferences},
      {"bounded while_loop", kFloats, counted, [](In x) { return repeat_addition(x, {.max_steps = 5}); },
       kBitExact},
      {"scan", kFloats, rows, [](In x) { return scan_rows(x, {}); }, kBitExact},
      {"reverse scan", kFloats, rows, [](In x) { return scan_rows(x, {.reverse = true}); }, kBitExact},
      {"custom_vjp", kFloats, two, multiply_with_own_rule, kBitExact},
  };
}

}  // namespace weft::test
