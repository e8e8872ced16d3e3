#include <weft/graph/transforms/control_flow.h>
#include <weft/graph/transforms/jit.h>

#include <future>

#include "backends/cuda/on_gpu.h"

// Compiled functions that are called again and again, and so are replayed as CUDA graphs.
namespace weft::test {
namespace {

constexpr int kCalls = 8;

using Step = TensorList (*)(const std::vector<Cache>& state, In inputs);

/// Calls `step` with new inputs each time, on the GPU and on the reference back end. Nothing is read until
/// the end. If `holds` results, each call gets fresh addresses; otherwise they come round again.
void expect_same_history(Step step, const TensorList& initial, const std::function<TensorList(Inputs&)>& next,
                         bool holds) {
  const auto history = [&](Execution execution) {
    std::vector<Cache> state;
    for (const Tensor& value : initial) state.emplace_back(to(value, device_of(execution)));
    const Function call = prepare(execution, [&](In inputs) { return step(state, inputs); });
    Inputs source(3);
    TensorList seen;
    for (int i = 0; i < kCalls; ++i) {
      for (const Tensor& result : call(next(source)))
        seen.push_back(holds ? result : to(result, Device::reference()));
      if (holds && i % 3 == 2) seen.push_back(state.front().value());
    }
    for (const Cache& variable : state) seen.push_back(variable.value());
    return seen;
  };
  std::vector<TensorMatcher> expected;
  for (const Tensor& value : history(Execution::reference)) expected.push_back(IsCloseAtItsScale(value));
  EXPECT_EQ(first_mismatch(history(Execution::compiled), expected), "");
}

class Replay : public ::testing::TestWithParam<bool> {
 protected:
  /// The state is a [24, 24] and a [24]. The inputs are a [5, 24] and an i32 from 0 to 3.
  static void check(Step step) {
    Inputs source;
    const auto next = [](Inputs& from) { return TensorList{from.normal({5, 24}), from.integers({}, 0, 4)}; };
    expect_same_history(step, {source.normal({24, 24}) / 5, source.normal({24})}, next, GetParam());
  }
};

INSTANTIATE_TEST_SUITE_P(, Replay, ::testing::Bool(), [](const auto& info) {
  return info.param ? "holding_results" : "dropping_results";
});

using Variables = const std::vector<Cache>&;

Tensor layer(Variables state, X x) { return tanh(linear(x, state[0].value(), state[1].value())); }

TEST_P(Replay, SeesNewInputsAndVariables) {
  check([](Variables state, In in) {
    const Tensor y = layer(state, layer(state, in[0]));
    state[0].assign(state[0].value() - 0.05 * matmul(transpose(y), in[0]));
    state[1].assign(state[1].value() + mean(y, 0));
    return TensorList{softmax(y), sum(y), in[0]};
  });
}

TEST_P(Replay, SwapsAndTransposesVariablesInPlace) {
  check([](Variables state, In in) {
    const Tensor weight = state[0].value();
    state[0].assign(transpose(weight) + state[1].value());
    state[1].assign(weight[in[1]] / 2);
    return TensorList{layer(state, in[0])};
  });
}

TEST_P(Replay, ScattersIntoAVariable) {
  check([](Variables state, In in) {
    state[0].assign(scatter(state[0].value(), in[1] + arange(5), in[0] / 4));
    return TensorList{layer(state, in[0])};
  });
}

TEST_P(Replay, TakesEitherBranch) {
  check([](Variables state, In in) {
    Tensor y = layer(state, in[0]);
    const auto learn = [&] {
      state[1].assign(state[1].value() + y[0]);
      return layer(state, y);
    };
    return TensorList{layer(state, cond(in[1] < 2, learn, [&] { return y; }))};
  });
}

TEST_P(Replay, TakesAnyNumberOfTurns) {
  check([](Variables state, In in) {
    const auto turn = [&](In carry) {
      state[1].assign(state[1].value() + 0.1);
      return TensorList{layer(state, carry[0]), carry[1] - 1};
    };
    return while_loop([](In carry) { return carry[1] > 0; }, turn, in);
  });
}

TEST_P(Replay, ScansAndDifferentiates) {
  check([](Variables state, In in) {
    const auto loss = [](In x) {
      const auto turn = [&](X carry, X row) {
        return std::pair(tanh(matmul(x[1], carry) + row), carry * row);
      };
      const auto [last, products] = scan(turn, x[2], x[0]);
      return sum(last) + mean(products);
    };
    const TensorList gradients = gradient_of(loss)({in[0], state[0].value(), state[1].value()});
    state[0].assign(state[0].value() - 0.01 * gradients[1]);
    return gradients;
  });
}

TEST_P(Replay, NestsBranchesAndLoopsInAScan) {
  check([](Variables state, In in) {
    const auto turn = [&](X carry, X row) {
      const auto halve = [&](In inner) { return TensorList{inner[0] / 2 + row, inner[1] - 1}; };
      const auto loop = [&] {
        state[1].assign(state[1].value() + carry / 8);
        return while_loop([](In inner) { return inner[1] > 0; }, halve, TensorList{carry, in[1]})[0];
      };
      return std::pair(cond(row[0] > 0, loop, [&] { return layer(state, carry); }), carry);
    };
    const auto [last, carries] = scan(turn, state[1].value(), in[0]);
    return TensorList{last, carries};
  });
}

TEST(Replays, SeeNewNumbers) {
  const DeviceScope scope(kGpu);
  const auto scale = jit([](X x, double factor) { return sum(x * factor) + x * factor; });
  const Tensor x = tensor<float>({1, 2});
  TensorList results;
  for (int i = 0; i < kCalls; ++i) results.push_back(scale(x, 0.5 * i) + 0);
  for (int i = 0; i < kCalls; ++i) EXPECT_THAT(results[i], HasValues({2.0 * i, 2.5 * i}));
}

TEST(Replays, WithABadIndexChangeNoVariable) {
  const DeviceScope scope(kGpu);
  using Use = Tensor (*)(X table, X index);
  for (const Use use :
       std::initializer_list<Use>{[](X table, X index) { return take(table, index); }, embedding,
                                  [](X table, X index) { return scatter_add(table, index, 1); },
                                  [](X table, X index) { return scatter(table, index, 1); },
                                  [](X table, X index) { return softmax_cross_entropy(table, index); }}) {
    const Cache table(zeros({2, 3}));
    const Cache calls(zeros({}));
    const auto step = jit([&](X index) {
      calls.assign(calls.value() + 1);
      table.assign(table.value() + 1);
      return sum(use(table.value(), index));
    });
    for (int good = 1; good <= 4; ++good) {
      step(tensor<int32_t>({0, 1}));
      EXPECT_INDEX_ERROR(step(tensor<int32_t>({1, 70 + good})), detail::concat(70 + good));
      EXPECT_THAT(calls.value(), HasValues({1.0 * good}));
      EXPECT_THAT(table.value(), HasValues(std::vector<double>(6, good)));
    }
    EXPECT_INDEX_ERROR(use(table.value(), tensor<int64_t>({-(int64_t{1} << 40), 0})), "-1099511627776");
  }
}

TEST(Replays, WithANanChangeNoVariable) {
  const DeviceScope scope(kGpu);
  const Cache total(zeros({300}));
  const auto step = jit([&](X x) { total.assign(total.value() + sqrt(x)); }, {.check_nans = true});
  for (int good = 1; good <= 4; ++good) {
    step(ones({300}));
    EXPECT_ERROR(step(298 - arange(300, f32)), "sqrt made the first NaN");
    EXPECT_THAT(total.value(), HasValues(std::vector<double>(300, good)));
  }
}

TEST(Replays, WithABadIndexInOrBeforeABranchChangeNoVariable) {
  const DeviceScope scope(kGpu);
  const Cache total(zeros({4}));
  const auto step = jit([&](X position, X looks_again) {
    const Tensor table = arange(4, f32);
    const Tensor found = take(table, position);
    cond(looks_again, [&] { total.assign(total.value() + take(table, position + 1)); });
    return found;
  });
  step(full({}, 1, i32), full({}, true, bool_));
  for (const bool looks_again : {false, true})
    EXPECT_ERROR(step(full({}, 4, i32), full({}, looks_again, bool_)), "4");
  EXPECT_ERROR(step(full({}, 3, i32), full({}, true, bool_)), "4");
  EXPECT_THAT(total.value(), HasValues({2, 2, 2, 2}));
}

TEST(Threads, CallOneFunctionAtOnce) {
  constexpr int kThreads = 4;
  const Param weight(to(counting({8, 8}), kGpu));
  const Function f = [&](In in) {
    const Tensor rows = take(to(weight.value(), in[0].device()), in[1]);
    return TensorList{sum(matmul(in[0] + 1, transpose(rows)), 0)};
  };
  const Function compiled = prepare(Execution::compiled, f);
  const auto work = [&](int seed) {
    const DeviceScope scope(Device::reference());
    Inputs source(seed);
    for (int call = 0; call < 20; ++call) {
      const TensorList inputs{source.integers({3 + seed % 2, 8}, -4, 5, f32), source.integers({5}, 0, 8)};
      const Tensor actual =
          call % 4 == 3 ? run(Execution::eager, f, inputs).front() : compiled(inputs).front();
      EXPECT_THAT(actual, IsExactly(f(inputs).front()));
      // One thread's bad index is no other's.
      if (seed == 0) {
        EXPECT_INDEX_ERROR(compiled({inputs[0], inputs[1] + 8}), "8");
      }
    }
  };
  std::vector<std::future<void>> threads;
  threads.reserve(kThreads);
  for (int seed = 0; seed < kThreads; ++seed) threads.push_back(std::async(std::launch::async, work, seed));
  for (std::future<void>& thread : threads) thread.get();
}

TEST(Transfers, KeepEveryByteWhileOthersAreQueued) {
  Inputs source;
  std::vector<std::vector<uint32_t>> sent;
  TensorList arrived;
  for (const int64_t count : {0, 1, 3, 1000, 300'000, 5, 3'000'001, 9'000'000, 7}) {
    std::vector<uint32_t>& words = sent.emplace_back(count);
    const auto first = static_cast<uint32_t>(source.bits());
    for (int64_t i = 0; i < count; ++i) words[i] = first + static_cast<uint32_t>(i);
    const DeviceScope scope(kGpu);
    arrived.push_back(tensor(words));
  }
  for (size_t i = 0; i < sent.size(); ++i) EXPECT_TRUE(arrived[i].to_vector<uint32_t>() == sent[i]) << i;
}

}  // namespace
}  // namespace weft::test
