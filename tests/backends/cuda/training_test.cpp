#include <weft/graph/transforms/jit.h>
#include <weft/optim/optimizer.h>
#include <weft/optim/soap.h>

#include "backends/cuda/small_gpt.h"
#include "support/named_optimizer.h"

namespace weft::test {
namespace {

/// A singular Gram matrix has many sets of eigenvectors, and SOAP takes another path from each.
State soap_bases_of(const SmallGpt& gpt) {
  State bases;
  for (const auto& [path, value] : gpt.state()) {
    if (path.find(".bases.") != std::string::npos) bases.set(path, to(value, Device::reference()));
  }
  return bases;
}

/// The parameter names the optimizer.
using Transformer = ::testing::TestWithParam<std::string>;

INSTANTIATE_TEST_SUITE_P(, Transformer, ::testing::ValuesIn(support::optimizer_names()),
                         [](const auto& info) { return info.param; });

TEST_P(Transformer, LearnsAsOnTheReference) {
  const SmallGpt expected(Device::reference(), GetParam());
  const SmallGpt actual(kGpu, GetParam());
  std::vector<double> losses;
  for (int step = 0; step < 12; ++step) {
    losses.push_back(expected.train(step % 2).item<double>());
    EXPECT_NEAR(actual.train(step % 2).item<double>(), losses.back(), 2e-4) << "step " << step;
    if (step == 0 && GetParam() == "soap") expected.update(soap_bases_of(actual));
  }
  EXPECT_LT(losses[10], losses[0] - 0.01) << "with so little learnt, a wrong update would pass";
}

TEST(TransformerWeights, FollowThoseOfTheReference) {
  const SmallGpt expected(Device::reference(), "sgd");
  const SmallGpt actual(kGpu, "sgd");
  for (int step = 0; step < 5; ++step) {
    expected.train(step);
    actual.train(step);
  }
  for (const auto& [path, value] : expected.state())
    EXPECT_THAT(actual.state().at(path), IsCloseAtItsScale(value)) << path;
}

TEST(Soap, FindsAndRefreshesTheBasesOfTheReference) {
  const auto train_on = [](Device device) {
    const DeviceScope scope(device);
    const std::pair<Param, Param> weights{Param(zeros({6, 6})), Param(zeros({5, 5}))};
    const Optimizer optimizer(weights, optim::soap({.learning_rate = 0.1, .precondition_frequency = 3}));
    const auto step = jit([&](In in) { optimizer.update(weights, {{"0", in[0]}, {"1", in[1]}}); });
    Inputs source;
    // With singular values well apart, the eigenvectors are unique but for their signs.
    const auto gradient = [&](int64_t size) {
      return source.normal({size, size}) / 4 + eye(size) * arange(1, size + 1);
    };
    for (int turn = 0; turn < 11; ++turn) step(TensorList{gradient(6), gradient(5)});
    return TensorList{weights.first.value(), weights.second.value()};
  };
  // Adam divides by rotated gradients that may be small, which magnifies their rounding.
  constexpr Tolerance kAfterDivisions{.absolute = 2e-4};
  const TensorList expected = train_on(Device::reference());
  EXPECT_EQ(first_mismatch(train_on(kGpu),
                           {IsClose(expected[0], kAfterDivisions), IsClose(expected[1], kAfterDivisions)}),
            "");
  EXPECT_GT(max(abs(expected[0])).item<double>(), 0.5);
}

TEST(Determinism, TwoProcessesTrainToTheSameBytes) {
  const auto train = [] {
    const ScopedCudaOptions options({.deterministic = true});
    const SmallGpt gpt(kGpu, "adamw");
    for (int step = 0; step < 20; ++step) gpt.train(step);
    std::string hashes;
    for (const auto& [path, value] : gpt.state()) {
      std::string bytes(value.bytes(), 0);
      value.copy_bytes_to(std::as_writable_bytes(std::span(bytes)));
      hashes += detail::concat(path, ' ', std::hash<std::string>()(bytes), '\n');
    }
    return hashes;
  };
  const std::string theirs = in_new_process(train);
  EXPECT_THAT(theirs, ::testing::HasSubstr("tokens.weight"));
  EXPECT_EQ(train(), theirs);
}

TEST(Determinism, CoversScatterAdd) {
  const ScopedCudaOptions options({.deterministic = true});
  Inputs source;
  std::vector<Trial> trials;
  for (const int64_t width : {1, 40}) {
    // With so many updates to each element, two orders are sure to round differently.
    const TensorList inputs{source.normal({3, width}), source.integers({2000}, 0, 3),
                            source.normal({2000, width})};
    const Function add = [](In x) { return TensorList{scatter_add(x[0], x[1], x[2])}; };
    trials.push_back(trial_of("scatter_add", add, inputs));
    const Tensor first = run(Execution::compiled, add, inputs).front();
    for (int again = 0; again < 4; ++again)
      EXPECT_THAT(run(Execution::compiled, add, inputs).front(), IsExactly(first));
  }
  run_trials(trials, kOnlyCompiled);
}

TEST(Precision, ProductsKeepAllOfF32UnlessTf32IsAskedFor) {
  const Tensor x = full({256, 256}, 1 + 0x1p-12);
  const Function times_identity = [](In in) { return TensorList{matmul(in[0], in[1])}; };
  for (const Execution execution : {Execution::eager, Execution::compiled}) {
    const Function product = prepare(execution, times_identity);
    EXPECT_THAT(product({x, eye(256)}).front(), IsExactly(full({256, 256}, 1.000244140625)));
    {
      const ScopedCudaOptions options({.tf32 = true});
      EXPECT_THAT(product({x, eye(256)}).front(), IsExactly(ones({256, 256})));
    }
    EXPECT_THAT(product({x, eye(256)}).front(), IsExactly(x));
  }
}

}  // namespace
}  // namespace weft::test
