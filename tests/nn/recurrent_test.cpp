#include <weft/nn/recurrent.h>

#include "nn/pytorch_case.h"
#include "support/inputs.h"

namespace weft::test {
namespace {

using nn::GRU;
using nn::LSTM;

Tensor given(const State& inputs, std::string_view name) {
  return inputs.contains(name) ? inputs.at(name) : Tensor();
}

/// The outputs and the final state as one vector, as the fixtures hold them.
Tensor joined(std::vector<Tensor> results) {
  for (Tensor& result : results) result = flatten(result);
  return concatenate(results);
}

Tensor call_lstm(const LSTM& layer, const Tensor& x, const State& inputs) {
  const auto [outputs, last] = layer(x, {.lengths = given(inputs, "lengths")});
  return joined({outputs, last.hidden, last.cell});
}

Tensor call_gru(const GRU& layer, const Tensor& x, const State& inputs) {
  const auto [outputs, last] =
      layer(x, {.state = given(inputs, "hidden"), .lengths = given(inputs, "lengths")});
  return joined({outputs, last});
}

TEST_P(MatchesPyTorch, Lstm) { check_layer("lstm", LSTM(5, 3, Rngs(0)), call_lstm); }

TEST_P(MatchesPyTorch, GruWithoutBias) {
  check_layer("gru_without_bias", GRU(5, 3, Rngs(0), {.bias = false}), call_gru);
}

TEST_P(MatchesPyTorch, DeepBidirectionalGruOnAPaddedBatch) {
  check_layer("deep_padded_gru", GRU(5, 3, Rngs(0), {.layers = 2, .bidirectional = true}), call_gru);
}

TEST_P(MatchesPyTorch, DeepBidirectionalLstmOnAPaddedBatchFromALearnedState) {
  struct Model {
    LSTM layer;
    Param x;
    Param hidden;
    Param cell;
  };
  Model model{.layer = {5, 3, Rngs(0), {.layers = 2, .bidirectional = true}},
              .x = Param(zeros({3, 4, 5})),
              .hidden = Param(zeros({4, 3, 3})),
              .cell = Param(zeros({4, 3, 3}))};

  check_model("deep_padded_lstm", model, [&](const State& inputs) {
    const auto [outputs, last] =
        model.layer(model.x.value(),
                    {.state = {model.hidden.value(), model.cell.value()}, .lengths = inputs.at("lengths")});
    return joined({outputs, last.hidden, last.cell});
  });
}

TEST(Recurrent, GoesOnFromItsFinalState) {
  const LSTM lstm(4, 3, Rngs(0), {.layers = 2});
  const Tensor x = Inputs().normal({2, 7, 4});

  const auto head = lstm(slice(x, 1, {.stop = 3}));
  const auto tail = lstm(slice(x, 1, {3}), {.state = head.state});

  EXPECT_THAT(concatenate({head.outputs, tail.outputs}, 1), IsClose(lstm(x).outputs));
  EXPECT_THAT(tail.state.cell, IsClose(lstm(x).state.cell));
}

TEST(Recurrent, KeepsItsStateThroughAnEmptySequence) {
  const GRU gru(4, 3, Rngs(0));
  const Tensor start = Inputs().normal({1, 2, 3});

  const auto no_time = gru(ones({2, 0, 4}), {.state = start});
  const auto all_padding = gru(ones({2, 5, 4}), {.state = start, .lengths = zeros({2}, DType::i64)});

  EXPECT_THAT(no_time.outputs, HasType(DType::f32, {2, 0, 3}));
  EXPECT_THAT(no_time.state, IsExactly(start));
  EXPECT_THAT(all_padding.outputs, IsExactly(zeros({2, 5, 3})));
  EXPECT_THAT(all_padding.state, IsExactly(start));
}

TEST(Recurrent, KeepsANanInThePaddingOutOfTheGradients) {
  const GRU gru(2, 3, Rngs(0), {.bidirectional = true});
  const Tensor x = Inputs().normal({1, 3, 2});
  const Tensor padded = pad(x, {{0, 0}, {0, 2}, {0, 0}}, kNan);

  const State expected = grad(gru, [&] { return sum(gru(x).outputs); });
  const State actual = grad(gru, [&] { return sum(gru(padded, {.lengths = tensor({3})}).outputs); });

  for (const auto& [path, gradient] : expected) EXPECT_THAT(actual.at(path), IsClose(gradient)) << path;
}

TEST(Recurrent, CompilesToAsManyKernelsAtAnyLength) {
  const auto kernels = [](const auto& layer, int64_t time) {
    const auto gradients = jit([](decltype(layer) model, const Tensor& x) {
      return grad(model, [&] { return sum(model(x).outputs); });
    });
    return gradients.trace(layer, ones({2, time, 4})).lower().compile().kernels();
  };
  const LSTM lstm(4, 3, Rngs(0), {.layers = 2, .bidirectional = true});
  const GRU gru(4, 3, Rngs(0));

  EXPECT_EQ(kernels(lstm, 500), kernels(lstm, 5));
  EXPECT_EQ(kernels(gru, 500), kernels(gru, 5));
}

TEST(Recurrent, StartsAsPyTorchsDoes) {
  const State params = state(LSTM(8, 256, Rngs(0)));

  EXPECT_EQ(params.size(), 4);
  for (const auto& [path, value] : params) {
    EXPECT_THAT(max(abs(value)), HasValues({1.0 / 16}, Tolerance{.relative = 0.01})) << path;
  }
}

TEST(Recurrent, SaysWhatInputWouldWork) {
  const Rngs rngs(0);
  const GRU gru(4, 3, rngs, {.bidirectional = true});
  const Tensor x = ones({5, 6, 4});

  EXPECT_ERROR(LSTM(4, 3, rngs, {.layers = 0}), "LSTM", "layers is 0");
  EXPECT_ERROR(gru(ones({6, 4})), "GRU", "[6, 4]", "[batch, time, 4]");
  EXPECT_ERROR(gru(cast(x, DType::f64)), "GRU", "f64", "f32");
  EXPECT_ERROR(gru(x, {.state = ones({5, 3})}), "GRU", "f32[5, 3]", "f32[2, 5, 3]");
  EXPECT_ERROR(gru(x, {.lengths = ones({5})}), "GRU", "f32[5]", "integers");
  EXPECT_ERROR(gru(x, {.lengths = arange(6)}), "GRU", "i32[6]", "here [5]");
}

}  // namespace
}  // namespace weft::test
