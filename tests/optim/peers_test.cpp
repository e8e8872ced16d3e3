#include <weft/io/safetensors.h>
#include <weft/optim/schedules.h>

#include "optim/training.h"

// The expected values are PyTorch's and optax's: see fixtures/make_fixtures.py.
namespace weft::test {
namespace {

using namespace optim;
using detail::concat;

constexpr int kSteps = 20;

Tensor fixture(const std::string& name) {
  static const State fixtures = [] {
    const DeviceScope host(Device::cpu());
    return io::load_safetensors(WEFT_PEER_FIXTURES);
  }();
  return to(fixtures.at(name), default_device());
}

struct Shapes {
  Param matrix, stack, vector;
};

struct Setting {
  Device device;
  DType dtype;
  bool is_compiled;
};

constexpr std::array kSettings{
    Setting{Device::cpu(), DType::f32, false}, Setting{Device::cpu(), DType::f32, true},
    Setting{Device::cpu(), DType::f64, true}, Setting{Device::reference(), DType::f32, true}};

void expect_follows(std::string_view name, const Transformation& transformation) {
  constexpr Tolerance kAllowed{1e-6, 2e-6};
  for (const Setting& setting : kSettings) {
    SCOPED_TRACE(concat(name, " on ", setting.device, " in ", setting.dtype,
                        setting.is_compiled ? ", compiled" : ", eager"));
    const DeviceScope scope(setting.device);
    const auto read = [&](const std::string& key) { return cast(fixture(key), setting.dtype); };
    const Shapes model{Param(read("start/matrix")), Param(read("start/stack")), Param(read("start/vector"))};
    const Optimizer optimizer(model, transformation);
    const auto eager = [&](const State& grads) { optimizer.update(model, grads); };
    const auto compiled = jit(eager);

    for (int step = 1; step <= kSteps; ++step) {
      State grads;
      for (const std::string& path : paths_in(state(model))) grads.set(path, read("grads/" + path)[step - 1]);
      setting.is_compiled ? compiled(grads) : eager(grads);
      if (step != 1 && step != kSteps) continue;
      for (const auto& [path, value] : state(model)) {
        EXPECT_THAT(value, IsClose(read(concat(name, '/', step, '/', path)), kAllowed))
            << path << " after step " << step;
      }
    }
  }
}

TEST(FollowsPyTorch, Sgd) {
  expect_follows("sgd", sgd({.learning_rate = 0.05}));
  expect_follows("sgd_momentum", sgd({.learning_rate = 0.02, .momentum = 0.9, .weight_decay = 0.1}));
  expect_follows("sgd_nesterov", sgd({.learning_rate = 0.02, .momentum = 0.8, .nesterov = true}));
}

TEST(FollowsPyTorch, Adam) {
  expect_follows("adam_defaults", adam());
  expect_follows("adam", adam({.learning_rate = 0.05, .b1 = 0.0, .b2 = 0.5, .eps = 0.1}));
}

TEST(FollowsPyTorch, Adamw) {
  expect_follows("adamw_defaults", adamw());
  expect_follows("adamw", adamw({.learning_rate = 0.05, .b1 = 0.8, .b2 = 0.95, .weight_decay = 0.3}));
}

TEST(FollowsPyTorch, Adagrad) {
  expect_follows("adagrad_defaults", adagrad());
  expect_follows("adagrad",
                 adagrad({.learning_rate = 0.1, .initial_sum = 0.5, .eps = 0.1, .weight_decay = 0.2}));
}

TEST(FollowsPyTorch, Rmsprop) {
  expect_follows("rmsprop_defaults", rmsprop());
  expect_follows("rmsprop", rmsprop({.learning_rate = 0.02,
                                     .decay = 0.9,
                                     .eps = 0.01,
                                     .momentum = 0.7,
                                     .centered = true,
                                     .weight_decay = 0.1}));
}

TEST(FollowsOptax, AdamwThatSparesVectors) {
  expect_follows("adamw_sparing_vectors",
                 adamw({.learning_rate = 0.05, .weight_decay = 0.5, .decay_vectors = false}));
}

TEST(FollowsOptax, Adafactor) {
  expect_follows("adafactor_defaults", adafactor());
  expect_follows("adafactor_factored", adafactor({.learning_rate = 0.05, .min_factored_size = 3}));
  expect_follows("adafactor_absolute", adafactor({.learning_rate = 0.05,
                                                  .decay_exponent = 0.6,
                                                  .min_factored_size = 4,
                                                  .max_rms = 0.8,
                                                  .relative = false,
                                                  .weight_decay = 0.2}));
}

TEST(FollowsOptax, Lion) {
  expect_follows("lion_defaults", lion());
  expect_follows("lion", lion({.learning_rate = 0.03, .b1 = 0.7, .b2 = 0.9, .weight_decay = 0.5}));
}

TEST(FollowsOptax, Lamb) {
  expect_follows("lamb_defaults", lamb());
  expect_follows("lamb", lamb({.learning_rate = 0.05,
                               .b1 = 0.8,
                               .b2 = 0.9,
                               .eps = 0.01,
                               .weight_decay = 0.2,
                               .decay_vectors = false}));
}

TEST(FollowsOptax, Clipping) {
  const Transformation descend = sgd({.learning_rate = 0.1});

  expect_follows("clip_by_global_norm", chain(clip_by_global_norm(6.0), descend));
  expect_follows("clip_by_value", chain(clip_by_value(0.5), descend));
  expect_follows("clip_by_rms", chain(clip_by_rms(0.9), descend));
  expect_follows("masked", chain(masked(!path("vector"), clip_by_global_norm(3.0)), descend));
}

TEST(FollowsOptax, Partition) {
  expect_follows("partition", partition({{path("matrix"), adam({.learning_rate = 0.05})},
                                         {!path("vector"), sgd({.learning_rate = 0.02, .momentum = 0.9})},
                                         {everything, set_to_zero()}}));
}

TEST(FollowsOptax, AccumulationUnderASchedule) {
  expect_follows("accumulate",
                 chain(accumulate(3), adam({.learning_rate = linear_schedule({0.1, 0.02, 4})})));
}

TEST(FollowsOptax, Schedules) {
  const std::vector<std::pair<std::string, Schedule>> schedules{
      {"constant", constant_schedule(0.3)},
      {"linear", linear_schedule({1, 0.2, 8})},
      {"cosine", cosine_schedule({1, 0.2, 8})},
      {"exponential", exponential_schedule({.start = 2, .factor = 0.5, .steps = 4, .end = 0.15})},
      {"staircase", exponential_schedule({.start = 2, .factor = 0.5, .steps = 4, .staircase = true})},
      {"warmup", warmup_schedule(4, 0.5)},
      {"warmup_cosine", warmup_cosine_schedule({1, 5, 15, 0.1})},
      {"joined",
       join_schedules({linear_schedule({0, 1, 4}), constant_schedule(0.7), cosine_schedule({0.5, 0, 6})},
                      {4, 9})}};

  for (const auto& [name, schedule] : schedules) {
    std::vector<Tensor> values(kSteps);
    for (int count = 0; count < kSteps; ++count) values[count] = schedule(full({}, count));
    EXPECT_THAT(stack(values), IsClose(fixture("schedule/" + name), Tolerance{1e-6})) << name;
  }
  EXPECT_THAT(warmup_schedule(0, 0.5)(full({}, 0)), HasValues({0.5}, kExact));
  expect_follows("scheduled", adamw({.learning_rate = warmup_cosine_schedule({0.1, 5, 15, 0.01})}));
}

}  // namespace
}  // namespace weft::test
