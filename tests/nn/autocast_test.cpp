#include <weft/weft.h>

#include <thread>

#include "nn/pytorch_case.h"

namespace weft::test {
namespace {

// bf16 has 8 bits, so it rounds this to 1.
constexpr float kNearOne = 1 + 0x1p-10F;

Tensor near_one(const Shape& shape = {1, 1}) { return full(shape, kNearOne); }
Tensor squared(const Tensor& x) { return matmul(x, x); }
Tensor squared_in_f32(const Tensor& x) {
  const auto precision = autocast(DType::f32);
  return squared(x);
}
TensorMatcher IsF32(double value) { return {DType::f32, {}, HostValues{{value}, {}}, kExact}; }

/// The norm of the difference over the norm of `expected`.
float relative_error(const Tensor& actual, const Tensor& expected) {
  return sqrt(sum(square(actual - expected)) / sum(square(expected))).item<float>();
}

/// Compares `forward` and its gradients with a case of fixtures/make_autocast.py.
void check_autocast(const Execution& execution, std::string_view name, float tolerance,
                    Tensor (*forward)(const State& leaves)) {
  SCOPED_TRACE(name);
  const PyTorchCase reference = load_case(name, "autocast");
  const auto run = [&](const State& leaves) {
    auto [output, pullback] = vjp(forward, leaves);
    return Outcome{output, pullback(reference.cotangent)};
  };
  const auto precision = autocast();

  const Outcome actual = execution.compiled ? jit(run)(reference.leaves) : run(reference.leaves);

  EXPECT_EQ(actual.output.dtype(), DType::f32);
  EXPECT_LE(relative_error(actual.output, reference.expected.output), tolerance);
  for (const auto& [path, expected] : reference.expected.grads) {
    EXPECT_EQ(actual.grads.at(path).dtype(), DType::f32);
    EXPECT_LE(relative_error(actual.grads.at(path), expected), tolerance) << "the gradient of " << path;
  }
}

TEST_P(MatchesPyTorch, AutocastProductsBitForBit) {
  check_autocast(GetParam(), "linear", 0,
                 [](const State& t) { return linear(t.at("x"), t.at("weight"), t.at("bias")); });
  check_autocast(GetParam(), "einsum", 0,
                 [](const State& t) { return einsum("bqd,bkd->bqk", t.at("a"), t.at("b")); });
  check_autocast(GetParam(), "conv", 0,
                 [](const State& t) { return conv(t.at("x"), t.at("weight"), t.at("bias")); });
}

// PyTorch also rounds GELU and attention's weights, so the two agree only to bf16's own precision.
TEST_P(MatchesPyTorch, AutocastTransformerBlock) {
  check_autocast(GetParam(), "block", 0x1p-7F, [](const State& t) {
    Tensor x = t.at("x");
    std::vector<Tensor> parts = split(linear(layer_norm(x, 1 + t.at("gain")), t.at("qkv")), 3, -1);
    for (Tensor& part : parts) part = unflatten(part, -1, {2, 8});
    x += flatten(attention(parts[0], parts[1], parts[2], {.causal = true}), -2);
    return log_softmax(x + linear(gelu(linear(x, t.at("up"))), t.at("down")));
  });
}

TEST(Autocast, RoundsEveryKindOfProductAndNothingElse) {
  const Tensor x = near_one();
  const Tensor image = near_one({1, 1, 1, 1});
  const auto precision = autocast();

  for (const Tensor& product : {matmul(x, x), linear(x, x), einsum("ij,jk", x, x), conv(image, image),
                                conv_transpose(image, image), attention(image, image, image)}) {
    EXPECT_THAT(product, IsF32(1));
  }
  EXPECT_THAT(sum(x * x), IsF32(kNearOne * kNearOne));
  EXPECT_THAT(linalg::gram(x, linalg::GramOf::rows), IsF32(kNearOne * kNearOne));
  EXPECT_THAT(squared(cast(x, DType::f64)), IsTensor(DType::f64, {1, 1}, {kNearOne * kNearOne}));
  EXPECT_THAT(squared(full({1, 1}, 257, DType::i32)), IsTensor(DType::i32, {1, 1}, {66049}));
}

TEST(Autocast, HoldsForOneScopeOfOneThread) {
  {
    const auto precision = autocast();
    std::thread([] { EXPECT_EQ(product_dtype(), DType::f32); }).join();
    EXPECT_THAT(squared_in_f32(near_one()), IsF32(kNearOne * kNearOne));
    EXPECT_THAT(squared(near_one()), IsF32(1));
  }
  EXPECT_THAT(squared(near_one()), IsF32(kNearOne * kNearOne));
  EXPECT_ERROR(autocast(DType::f16), "autocast", "f16", "bf16");
}

TEST(Autocast, GivesAGradientThePrecisionOfItsProduct) {
  const auto rounded_inside = [](const Tensor& x) {
    const auto precision = autocast();
    return sum(squared(x));
  };
  EXPECT_THAT(grad(rounded_inside)(near_one()), IsF32(2));

  const auto precision = autocast();
  EXPECT_THAT(grad([](const Tensor& x) { return sum(squared_in_f32(x)); })(near_one()), IsF32(2 * kNearOne));
}

TEST(Autocast, LeavesGradientRulesAndDefinitionsInF32) {
  const DeviceScope unfused(Device::reference());
  const Tensor x = random::normal(Rngs(0)(), {1, 3, 2, 4});
  const auto loss = [](const Tensor& q) {
    const auto precision = autocast(DType::f32);
    return sum(square(attention(q, q, q))) + sum(linalg::qr(reshape(q, {6, 4})).r);
  };
  const Tensor expected = grad(loss)(x);
  const auto precision = autocast();

  EXPECT_THAT(grad(loss)(x), IsClose(expected));
  EXPECT_THAT(jit(grad(loss))(x), IsClose(expected));
}

TEST(Autocast, MakesJitKeepATraceForEachPolicy) {
  auto compiled = jit(squared);
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(compiled(near_one()), IsF32(kNearOne * kNearOne));
    const auto precision = autocast();
    EXPECT_THAT(compiled(near_one()), IsF32(1));
  }

  EXPECT_EQ(compiled.stats().traces, 2);
  EXPECT_THAT(compiled.stats().last_reason, ::testing::HasSubstr("autocast changed from f32 to bf16"));
}

TEST(Autocast, ReachesIntoEveryTransform) {
  using Function = Tensor (*)(const Tensor&);
  const std::array<Tensor (*)(Function, const Tensor&), 4> transforms{
      [](Function f, const Tensor& x) { return remat(f)(x); },
      [](Function f, const Tensor& x) { return squeeze(vmap(f)(expand_dims(x, 0)), 0); },
      [](Function f, const Tensor& x) { return cond(sum(x) > 0, [&] { return f(x); }, [&] { return x; }); },
      [](Function f, const Tensor& x) {
        return scan([&](const Tensor& carry, const Tensor& /*turn*/) { return f(carry); }, x, zeros({1}));
      }};
  const auto precision = autocast();

  for (const auto transform : transforms) {
    for (const auto& [f, x] : {std::pair(&squared, 1.0F), std::pair(&squared_in_f32, kNearOne)}) {
      const auto both = value_and_grad([&](const Tensor& v) { return sum(transform(f, v)); });
      for (const auto& [value, gradient] : {both(near_one()), jit(both)(near_one())}) {
        EXPECT_THAT(value, IsF32(x * x));
        EXPECT_THAT(gradient, IsF32(2 * x));
      }
    }
  }
}

TEST(Autocast, ReachesACustomGradientAsItStoodAtTheCall) {
  const auto square_as_slope =
      custom_vjp([](const Tensor& x) { return x; },
                 [](const Tensor& x, const Tensor& /*y*/, const Tensor& g) { return g * squared(x); });
  const auto rounded_inside = [&](const Tensor& x) {
    const auto precision = autocast();
    return sum(square_as_slope(x));
  };

  EXPECT_THAT(grad(rounded_inside)(near_one()), IsF32(1));
}

TEST(Autocast, GivesScannedAndRecomputedBlocksTheGradientsOfALoop) {
  const Rngs rngs(0);
  std::vector<nn::Linear> blocks;
  while (blocks.size() < 3) blocks.emplace_back(8, 8, rngs);
  const Tensor input = random::normal(rngs(), {5, 8});
  const auto apply = [](const Tensor& x, const nn::Linear& block) { return tanh(block(x)); };
  const auto looped = [&] { return sum(apply(apply(apply(input, blocks[0]), blocks[1]), blocks[2])); };
  auto scanned = jit([&] { return grad(blocks, [&] { return sum(scan(remat(apply), input, blocks)); }); });
  const State in_f32 = scanned();
  const auto precision = autocast();

  for (const auto& [name, expected] : grad(blocks, looped)) {
    EXPECT_THAT(scanned().at(name), IsExactly(expected)) << name;
    EXPECT_GT(relative_error(in_f32.at(name), expected), 1e-4) << name;
  }
}

TEST(Autocast, DoesNotReachAnOptimizersProducts) {
  const auto weight_after_steps = [](DType products) {
    const Rngs rngs(0);
    nn::Linear model(6, 5, rngs, {.bias = false});
    const auto precision = autocast(products);
    Optimizer optimizer(model, optim::soap({.learning_rate = 0.1}));
    for (int step = 0; step < 3; ++step)
      optimizer.update(model, {{"weight", random::normal(rngs(), {5, 6})}});
    return model.weight.value();
  };

  EXPECT_THAT(weight_after_steps(DType::bf16), IsExactly(weight_after_steps(DType::f32)));
}

TEST(Autocast, KeepsUpdatesTooSmallForBf16) {
  nn::Linear model(1, 1, Rngs(0), {.bias = false, .weight_init = nn::init::ones()});
  Optimizer optimizer(model, optim::sgd({.learning_rate = 0x1p-12}));
  auto step = jit([&] { optimizer.update(model, grad(model, [&] { return sum(model(near_one())); })); });
  const auto precision = autocast();

  for (int i = 0; i < 4; ++i) step();

  EXPECT_THAT(model.weight.value(), IsF32(1 - 0x1p-10));
}

TEST(Autocast, CompilesToNoF32BetweenProductsThatOnlyViewsJoin) {
  const auto chain = [](const Tensor& x) {
    const std::vector<Tensor> halves = split(linear(x, x), 2, 0);
    return matmul(reshape(halves[0], {3, 6}), transpose(halves[1]));
  };
  const Tensor x = random::normal(Rngs(0)(), {6, 6});
  const auto precision = autocast();
  auto compiled = jit(chain);

  EXPECT_THAT(to_string(compiled.trace(x)), ::testing::HasSubstr("f32[3, 6]"));
  EXPECT_THAT(to_string(compiled.trace(x).simplify()), ::testing::Not(::testing::HasSubstr("f32[3, 6]")));
  EXPECT_THAT(compiled(x), IsExactly(chain(x)));
}

TEST(Autocast, DoesNotReachTheMergingOfAnAdapter) {
  nn::Lora lora(nn::Linear(1, 1, Rngs(0), {.weight_init = nn::init::zeros()}), Rngs(0),
                {.rank = 1, .alpha = 1});
  update(lora, {{"down", near_one()}, {"up", near_one()}});
  const auto precision = autocast();

  EXPECT_THAT(lora.merged().weight.value(), IsF32(kNearOne * kNearOne));
}

}  // namespace
}  // namespace weft::test
