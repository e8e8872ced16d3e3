#include <weft/graph/module/convert.h>
#include <weft/optim/averaging.h>
#include <weft/optim/schedules.h>

#include <cmath>

#include "optim/training.h"

namespace weft::test {
namespace {

using namespace optim;

TEST(Hyperparameters, TenRatesAndBetasCompileOnce) {
  const auto step = jit(train);

  for (int i = 0; i < 10; ++i) {
    const double value = i / 10.0;
    const Affine model;
    step(model,
         Optimizer(model, adamw({.learning_rate = value, .b1 = value, .b2 = value, .weight_decay = 0.5})));
    EXPECT_THAT(model.weight.value(), HasValues({2 - value * 2, 3 - value * 2.5}));
  }
  EXPECT_EQ(step.stats().compiles, 1);
}

TEST(Hyperparameters, AreSetBetweenStepsWithoutCompiling) {
  const Affine model;
  Optimizer optimizer(model, sgd({.learning_rate = 1.0}));
  const auto passed = jit(train);
  const auto captured = jit([&] { train(model, optimizer); });
  double descent = 0;

  for (const double next : {0.5, 0.25, 0.0, 0.125, 2.0}) {
    descent += 2 * optimizer.hyper("learning_rate");
    passed(model, optimizer);
    captured();
    EXPECT_THAT(model.weight.value(), HasValues({2 - descent, 3 - descent}, kExact));
    optimizer.set_hyper("learning_rate", next);
    EXPECT_EQ(optimizer.hyper("learning_rate"), next);
  }
  for (const JitStats& stats : {passed.stats(), captured.stats()}) {
    EXPECT_EQ(stats.compiles, 1);
    EXPECT_EQ(stats.traces, 1);
  }
}

TEST(Hyperparameters, ABetaThatIsSetActsAsOneThatWasGiven) {
  const Affine given;
  const Affine changed;
  const Optimizer given_optimizer(given, adam({.learning_rate = 0.1, .b1 = 0.5, .b2 = 0.9999}));
  Optimizer changed_optimizer(changed, adam({.learning_rate = 0.1}));

  changed_optimizer.set_hyper("b1", 0.5);
  changed_optimizer.set_hyper("b2", 0.9999);
  for (const double g : {1, -3, 2}) {
    given_optimizer.update(given, affine_grads(g, 1));
    changed_optimizer.update(changed, affine_grads(g, 1));
  }

  EXPECT_THAT(changed.weight.value(), IsExactly(given.weight.value()));
  EXPECT_EQ(paths_in(state(changed_optimizer)), paths_in(state(given_optimizer)));
}

TEST(Hyperparameters, KeepAllTheirDigitsInF64) {
  const Param weight(zeros({}, DType::f64));
  Optimizer optimizer(weight, sgd({.learning_rate = 0.1}));
  const auto step = jit([&] { optimizer.update(weight, {{"", ones({}, DType::f64)}}); });

  step();
  optimizer.set_hyper("learning_rate", 0.3);
  step();

  EXPECT_THAT(weight.value(), HasValues({-0.1 - 0.3}, kExact));
  EXPECT_EQ(step.stats().compiles, 1);
}

TEST(Hyperparameters, FollowAnOptimizerToAnotherDevice) {
  const Affine original;
  const Affine model = to(original, Device::reference());
  Optimizer optimizer = to(Optimizer(original, sgd({.learning_rate = 1.0})), Device::reference());
  const DeviceScope scope(Device::reference());
  const auto step = jit(train);

  for (const double next : {0.5, 0.25, 0.0}) {
    step(model, optimizer);
    optimizer.set_hyper("learning_rate", next);
  }

  EXPECT_THAT(model.weight.value(), HasValues({2 - 1.75, 3 - 1.75}, kExact));
}

TEST(Hyperparameters, BelongToOneOptimizer) {
  const Affine model;
  const Transformation shared = sgd({.learning_rate = 1.0});
  Optimizer first(model, shared);
  const Optimizer second(model, shared);
  const auto step = jit(train);

  first.set_hyper("learning_rate", 0.5);
  const Optimizer copy = clone(first);
  step(model, copy);
  first.set_hyper("learning_rate", 0.25);
  for (const Optimizer* optimizer : {&std::as_const(first), &second, &copy}) step(model, *optimizer);

  EXPECT_THAT(model.weight.value(), HasValues({2 - 2.25, 3 - 2.25}, kExact));
}

TEST(Hyperparameters, ATensorIsALeafAndChangesWithoutTracing) {
  const Affine model;
  Optimizer optimizer(model, sgd({.learning_rate = number(1)}));
  const auto step = jit(train);

  step(model, optimizer);
  optimizer.set_hyper("learning_rate", 0.25);
  step(model, optimizer);

  EXPECT_THAT(model.weight.value(), HasValues({2 - 1.25, 3 - 1.25}, kExact));
  EXPECT_THAT(state(optimizer).at("transformation.scale_by_learning_rate.learning_rate"), HasValues({0.25}));
  EXPECT_EQ(step.stats().traces, 1);
}

TEST(Hyperparameters, AScheduleIsReadAtTheNextUpdateAndCanBeReplaced) {
  const Affine model;
  Optimizer optimizer(model, sgd({.learning_rate = linear_schedule({1, 0, 4})}));
  const auto step = jit([&] { train(model, optimizer); });

  step();
  EXPECT_EQ(optimizer.hyper("learning_rate"), 0.75);
  optimizer.set_hyper("learning_rate", 0.125);
  step();

  EXPECT_THAT(model.weight.value(), HasValues({2 - 1.125, 3 - 1.125}, kExact));
}

TEST(Hyperparameters, GroupsAreToldApartByName) {
  const Affine model;
  const auto groups = [](const std::string& name) {
    return partition(
        {{path("bias"), sgd({.learning_rate = 1.0}), name}, {everything, sgd({.learning_rate = 2.0})}});
  };
  Optimizer optimizer(model, groups("biases"));

  optimizer.set_hyper("biases.learning_rate", 4);
  train(model, optimizer);

  EXPECT_THAT(model.bias.value(), HasValues({6, 16}, kExact));
  EXPECT_THAT(model.weight.value(), HasValues({0, 1}, kExact));
  EXPECT_ERROR(Optimizer(model, groups("")).hyper("learning_rate"), "is 1 in one rule and 2 in another");
}

TEST(Hyperparameters, BadNamesAndValuesAreRefusedAndChangeNothing) {
  const Affine model;
  Optimizer optimizer(model, adam());

  EXPECT_ERROR(optimizer.hyper("lr"), "\"lr\"", "b1, b2, learning_rate");
  EXPECT_ERROR(optimizer.set_hyper("learning_rate", -1), "set_hyper", "learning_rate is -1");
  EXPECT_ERROR(optimizer.set_hyper("b2", 1), "set_hyper", "b2 is 1");
  EXPECT_ERROR(jit([&] { optimizer.set_hyper("b1", 0.5); })(), "outside jit");
  EXPECT_EQ(optimizer.hyper("learning_rate"), 1e-3);
  EXPECT_EQ(optimizer.hyper("b2"), 0.999);
}

TEST(Options, AreCheckedWhenTheyAreGiven) {
  EXPECT_ERROR(sgd({.learning_rate = -1.0}), "learning_rate is -1");
  EXPECT_ERROR(sgd({.learning_rate = number(-1)}), "learning_rate is -1");
  EXPECT_ERROR(sgd({.momentum = 1}), "momentum is 1");
  EXPECT_ERROR(sgd({.nesterov = true}), "nesterov", "momentum is 0");
  EXPECT_ERROR(adam({.b1 = -0.1}), "b1 is -0.1");
  EXPECT_ERROR(adam({.b2 = 1}), "b2 is 1");
  EXPECT_ERROR(adam({.eps = -1}), "eps is -1");
  EXPECT_ERROR(adamw({.weight_decay = std::nan("")}), "weight_decay");
  EXPECT_ERROR(adagrad({.initial_sum = -1}), "initial_sum is -1");
  EXPECT_ERROR(rmsprop({.decay = 1.5}), "decay is 1.5");
  EXPECT_ERROR(adafactor({.min_factored_size = 0}), "min_factored_size is 0");
  EXPECT_ERROR(lion({.b2 = 1}), "b2 is 1");
  EXPECT_ERROR(lamb({.learning_rate = -2.0}), "learning_rate is -2");
  EXPECT_ERROR(clip_by_global_norm(-1.0), "max_norm is -1");
  EXPECT_ERROR(accumulate(0), "batches is 0");
  EXPECT_ERROR(average_weights({.decay = 1.5}), "decay is 1.5");
}

TEST(Options, SchedulesAreCheckedToo) {
  EXPECT_ERROR(Hyper(ones({2})), "[2]", "one number");
  EXPECT_ERROR(Hyper(Schedule()), "empty");
  EXPECT_ERROR(Hyper([](const Tensor&) { return ones({2}); }).at(full({}, 0)), "schedule's value", "[2]");
  EXPECT_ERROR(warmup_schedule(1, Schedule()), "warmup_schedule", "empty");
  EXPECT_ERROR(constant_schedule(-1), "value is -1");
  EXPECT_ERROR(linear_schedule({.steps = -1}), "steps is -1");
  EXPECT_ERROR(exponential_schedule({.start = 1, .factor = 2}), "factor is 2");
  EXPECT_ERROR(join_schedules({constant_schedule(1)}, {5}), "1 schedules and 1 boundaries");
  EXPECT_ERROR(join_schedules(std::vector(3, constant_schedule(1)), {5, 2}), "5, 2", "must rise");
  EXPECT_ERROR(warmup_cosine_schedule({.peak = 1, .warmup_steps = 5, .total_steps = 4}), "total_steps is 4");
}

}  // namespace
}  // namespace weft::test
