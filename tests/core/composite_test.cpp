#include "core/execution.h"

// Softmax, the norms, cross-entropy and attention: the ops that the CPU back end has fused kernels for.
// Literal values are PyTorch's, in f64.
namespace weft::test {
namespace {

using In = const TensorList&;

Tensor two_rows() { return make(f32, {2, 3}, {1, 2, 4, -1, 0.5, 0}); }

/// sin(phase), sin(phase + 1), ...
Tensor wave(const Shape& shape, double phase) {
  return generate<double>(shape, f32, [&] { return std::sin(phase++); });
}

TEST_ON_EACH_DEVICE(Softmax, MatchesPyTorch) {
  EXPECT_THAT(softmax(two_rows()),
              HasValues({0.042010066, 0.1141952, 0.84379473, 0.12195165, 0.54654939, 0.33149896}));
  EXPECT_THAT(softmax(two_rows(), 0),
              HasValues({0.88079708, 0.81757448, 0.98201379, 0.11920292, 0.18242552, 0.01798621}));
  EXPECT_THAT(log_softmax(two_rows()),
              HasValues({-3.169846, -2.169846, -0.16984602, -2.1041306, -0.60413061, -1.1041306}));
}

TEST_ON_EACH_DEVICE(Softmax, SurvivesExtremeLogits) {
  const Tensor x = make(f32, {5, 2}, {1e30, 1e30, -1e30, 0, -kInf, 3, -kInf, -kInf, kNan, 0});
  EXPECT_THAT(softmax(x), HasValues({0.5, 0.5, 0, 1, 0, 1, kNan, kNan, kNan, kNan}));
  EXPECT_THAT(log_softmax(x),
              HasValues({-0.69314718, -0.69314718, -1e30, 0, -kInf, 0, kNan, kNan, kNan, kNan}));
}

TEST_ON_EACH_DEVICE(Norms, MatchPyTorch) {
  const Tensor weight = make(f32, {2, -1, 0.5});
  const Tensor bias = make(f32, {0.1, 0.2, 0.3});
  EXPECT_THAT(layer_norm(two_rows()),
              HasValues({-1.0690415, -0.26726038, 1.3363019, -1.336289, 1.0690312, 0.26725781}));
  EXPECT_THAT(layer_norm(two_rows(), weight, bias, 0.1),
              HasValues({-1.972511, 0.45906388, 0.9476597, -2.2836565, -0.75346259, 0.41918282}));
  EXPECT_THAT(rms_norm(two_rows(), {}, 1e-6),
              HasValues({0.37796445, 0.75592889, 1.5118578, -1.5491915, 0.77459574, 0}));
  // The default eps is 2^-23, and this row's mean square is 2^-22.
  EXPECT_THAT(rms_norm(make(f32, {0x1p-11, -0x1p-11})), HasValues({0.81649658, -0.81649658}));
  EXPECT_THAT(rms_norm(two_rows(), weight, 0.1),
              HasValues({0.75058663, -0.75058663, 0.75058663, -2.7824334, -0.69560834, 0}));
}

TEST_ON_EACH_DEVICE(Norms, WorkInAtLeastF32) {
  EXPECT_THAT(layer_norm(make(f32, {10'001, 10'002, 10'003, 10'004})),
              HasValues({-1.341635, -0.447212, 0.447212, 1.341635}));
  EXPECT_THAT(rms_norm(make(f16, {-1000, 1000})), IsTensor(f16, {2}, {-1, 1}));
  EXPECT_THAT(layer_norm(make(bf16, {1, 3}), make(f32, {2, 2})), IsTensor(bf16, {2}, {-2, 2}));
  EXPECT_THAT(layer_norm(full({3}, 5.0)), HasValues({0, 0, 0}));
}

TEST_ON_EACH_DEVICE(CrossEntropy, MatchesPyTorch) {
  const Tensor labels = tensor<int32_t>({2, 0});
  EXPECT_THAT(softmax_cross_entropy(two_rows(), labels), IsTensor(f32, {2}, {0.16984602, 2.1041306}));
  EXPECT_THAT(softmax_cross_entropy(two_rows(), labels, -100, 0.2), HasValues({0.50317935, 1.9374639}));
  EXPECT_THAT(softmax_cross_entropy(two_rows(), tensor<int64_t>({-100, 0})), HasValues({0, 2.1041306}));
  EXPECT_THAT(softmax_cross_entropy(two_rows(), cast(labels, u8), 0, 0.2), HasValues({0.50317935, 0}));
  EXPECT_THAT(softmax_cross_entropy(cast(two_rows(), bf16), labels),
              IsTensor(f32, {2}, {0.16984602, 2.1041306}));
  EXPECT_THAT(softmax_cross_entropy(two_rows()[0], labels[0]), IsTensor(f32, {}, {0.16984602}));
}

TEST(CrossEntropy, MaskedClassesAndIgnoredRowsLeaveNoNan) {
  const Tensor labels = tensor<int32_t>({0, -100});
  const Expression losses = [](In in) { return softmax_cross_entropy(in[0], in[1]); };
  const Function gradient = gradient_of([&](In in) { return sum(losses(in)); });
  for (const DType dtype : kFloatDTypes) {
    const Tensor logits = make(dtype, {2, 3}, {1, -kInf, 1, -kInf, -kInf, -kInf});
    EXPECT_TRUE(always_gives(losses, {logits, labels}, HasValues({std::numbers::ln2, 0})));
    EXPECT_TRUE(always_gives([&](In in) { return gradient(in)[0]; }, {logits, labels},
                             HasValues({-0.5, 0, 0.5, 0, 0, 0})));
  }
}

TEST_ON_EACH_DEVICE(Attention, MatchesPyTorch) {
  const auto attend = [](const AttentionOptions& options) {
    return attention(wave({1, 2, 4, 2}, 0), wave({1, 3, 2, 2}, 1), wave({1, 3, 2, 1}, 2), options);
  };
  const auto is = [](const std::vector<double>& values) { return IsTensor(f32, {1, 2, 4, 1}, values); };
  const auto causal = is(
      {0.35915685, 0.5457635, -0.066191302, -0.59617415, 0.36897058, -0.39396775, -0.025339402, -0.55390498});
  EXPECT_THAT(attend({}), is({0.21865379, 0.26593143, 0.34080839, -0.20271957, 0.36897058, -0.39396775,
                              -0.025339402, -0.55390498}));
  EXPECT_THAT(attend({.scale = 2}), is({0.64056657, 0.6039921, 0.54177317, -0.48603664, 0.75911656,
                                        -0.61047766, 0.057972167, -0.91173146}));
  EXPECT_THAT(attend({.causal = true}), causal);
  EXPECT_THAT(attend({.mask = make(bool_, {2, 3}, {1, 1, 0, 1, 1, 1})}), causal);
  EXPECT_THAT(attend({.mask = make(f32, {0, -1, 2})}),
              is({-0.02270727, -0.08794581, 0.60592263, 0.51334305, -0.03170691, -0.26555294, 0.55918648,
                  0.24361983}));
}

/// Two queries and keys of zeros, values 2 and 4, and `options` that let one query see both keys and the
/// other none.
void expect_blind_query_is_harmless(DType dtype, const Tensor& mask) {
  const Expression attend = [&](In in) {
    return attention(in[0], in[1], in[2], {.mask = to(mask, in[0].device())});
  };
  const auto gradient = [&](size_t input) -> Expression {
    return [&, input](In in) { return gradient_of([&](In x) { return sum(attend(x)); })(in)[input]; };
  };
  const Tensor nothing = zeros({1, 2, 1, 1}, dtype);
  const TensorList inputs{nothing, nothing, make(dtype, {1, 2, 1, 1}, {2, 4})};
  EXPECT_TRUE(always_gives(attend, inputs, HasValues({3, 0})));
  EXPECT_TRUE(always_gives(gradient(0), inputs, HasValues({0, 0})));
  EXPECT_TRUE(always_gives(gradient(1), inputs, HasValues({0, 0})));
  EXPECT_TRUE(always_gives(gradient(2), inputs, HasValues({0.5, 0.5})));
}

TEST(Attention, AQueryThatSeesNoKeyGivesZeroAndNoGradient) {
  for (const DType dtype : kFloatDTypes) {
    SCOPED_TRACE(to_string(dtype));
    expect_blind_query_is_harmless(dtype, make(bool_, {2, 2}, {1, 1, 0, 0}));
    expect_blind_query_is_harmless(dtype, make(dtype, {2, 2}, {0, 0, -kInf, -kInf}));
  }
  // With more queries than keys, the causal rule blinds the first ones.
  EXPECT_TRUE(always_gives([](In in) { return attention(in[0], in[1], in[1], {.causal = true}); },
                           {ones({1, 3, 1, 1}), full({1, 1, 1, 1}, 7.0)}, HasValues({0, 0, 7})));
  EXPECT_TRUE(always_gives([](In in) { return attention(in[0], in[1], in[1]); },
                           {ones({1, 2, 1, 1}), zeros({1, 0, 1, 1})}, HasValues({0, 0})));
}

TEST(Attention, AHugeFiniteMaskOverAllKeysLeavesWeightsThatSumToOne) {
  for (const double huge : {-1e9, -3e38}) {
    const Expression attend = [&](In in) {
      return attention(in[0], in[0], in[1], {.mask = in[2], .causal = true});
    };
    const Expression of_values = [&](In in) {
      return gradient_of([&](In x) { return sum(attend({x[0], x[1], in[2]})); })({in[0], in[1]})[1];
    };
    // Left padding: the first two queries see only padded keys, and the third only itself.
    const TensorList inputs{zeros({1, 3, 1, 1}), ones({1, 3, 1, 1}), make(f32, {huge, huge, 0})};
    EXPECT_TRUE(always_gives(of_values, inputs, HasValues({1.5, 0.5, 1})));
  }
}

/// Compares the f32 result and gradients of `f` on the CPU with the reference back end's in f64.
void expect_matches_f64(const Expression& f, const TensorList& inputs) {
  const Function value_and_gradients = [&](In in) {
    TensorList results = gradient_of(scalar_loss(as_function(f)))(in);
    results.push_back(f(in));
    return results;
  };
  TensorList precise;
  for (const Tensor& input : inputs) precise.push_back(is_floating(input.dtype()) ? cast(input, f64) : input);
  std::vector<TensorMatcher> expected;
  for (const Tensor& result : run(Execution::reference, value_and_gradients, precise)) {
    // An element that is a sum of many terms carries the rounding of the largest.
    const auto scale = max(abs(result)).item<double>();
    expected.push_back(Approximates(result, Tolerance{1e-5 * std::max(scale, 1.0)}));
  }
  on_each_isa([&] {
    for (const Execution execution : {Execution::eager, Execution::compiled}) {
      const TensorList actual = run(execution, value_and_gradients, inputs);
      for (size_t i = 0; i < actual.size(); ++i) {
        EXPECT_THAT(actual[i], expected[i])
            << "result " << i << " for " << inputs[0].shape() << ", " << to_string(execution);
      }
    }
  });
}

TEST(FusedGradients, OfRowOpsMatchF64) {
  const ScopedThreadCount threads(3);
  Inputs source;
  for (const Shape& shape : {Shape{1}, Shape{2, 3, 37}, Shape{131, 150}}) {
    const Tensor x = 2 * source.normal(shape) + 1;
    const Tensor weight = source.normal({shape[-1]});
    const Tensor bias = source.normal({shape[-1]});
    const Tensor labels = source.integers(shape.slice(0, -1), -1, shape[-1]);
    expect_matches_f64([](In in) { return softmax(in[0]); }, {x});
    expect_matches_f64([](In in) { return log_softmax(in[0], 0); }, {x});
    expect_matches_f64([](In in) { return layer_norm(in[0], in[1], in[2]); }, {x, weight, bias});
    expect_matches_f64([](In in) { return layer_norm(transpose(in[0])); }, {x});
    expect_matches_f64([](In in) { return rms_norm(in[0], in[1], 1e-6); }, {x, weight});
    expect_matches_f64([](In in) { return softmax_cross_entropy(in[0], in[1], -1); }, {x, labels});
    expect_matches_f64([](In in) { return softmax_cross_entropy(in[0], in[1], -1, 0.1); }, {x, labels});
  }
}

TEST(FusedGradients, OfAttentionMatchF64) {
  struct Problem {
    int64_t batch, queries, keys, heads, key_heads, width, value_width;
  };
  const ScopedThreadCount threads(3);
  Inputs source;
  for (const Problem& p : {Problem{2, 5, 5, 2, 2, 8, 8}, Problem{1, 1, 19, 4, 1, 3, 5},
                           Problem{2, 37, 21, 4, 2, 17, 9}, Problem{1, 70, 141, 2, 1, 16, 16}}) {
    const Tensor q = source.normal({p.batch, p.queries, p.heads, p.width});
    const Tensor k = source.normal({p.batch, p.keys, p.key_heads, p.width});
    const Tensor v = source.normal({p.batch, p.keys, p.key_heads, p.value_width});
    const Tensor padding = source.mask({p.batch, 1, 1, p.keys}, 0.7);
    const Tensor bias = source.normal({p.heads, p.queries, p.keys});
    for (const bool causal : {false, true}) {
      const Expression attend = [causal](In in) {
        return attention(in[0], in[1], in[2], {.mask = in.size() > 3 ? in[3] : Tensor(), .causal = causal});
      };
      const Expression with_fixed_bias = [&](In in) {
        return attend({in[0], in[1], in[2], stop_gradient(in[3])});
      };
      expect_matches_f64(attend, {q, k, v});
      expect_matches_f64(attend, {q, k, v, padding});
      expect_matches_f64(causal ? attend : with_fixed_bias, {q, k, v, bias});
    }
  }
}

}  // namespace
}  // namespace weft::test
