#include <cmath>

#include "fixtures/released_run.h"
#include "io/files.h"
#include "support/matchers.h"

// A checkpoint that the first release wrote. Every later one must open it whole, and go on from it.
namespace weft::test {
namespace {

/// With a constant gradient, Adam's corrected moments are the gradient and its square.
double after_adamw(double weight, double gradient, int64_t steps) {
  for (int64_t step = 0; step < steps; ++step) {
    weight = (1 - ReleasedRun::kRate * ReleasedRun::kDecay) * weight -
             ReleasedRun::kRate * gradient / (std::abs(gradient) + ReleasedRun::kEps);
  }
  return weight;
}

/// SOAP's bases are the gradient's singular vectors, so Adam sees its singular values, 2 and 1. The first
/// step only finds the bases.
std::vector<double> after_soap(int64_t steps) {
  const auto distance = [&](double value) {
    double total = 0;
    for (int64_t step = 1; step < steps; ++step) {
      total += ReleasedRun::kRate * value /
               (value + ReleasedRun::kEps / std::sqrt(1 - std::pow(ReleasedRun::kB2, step)));
    }
    return total;
  };
  return {1 - 0.6 * distance(2), 2 + 0.8 * distance(1), 3 - 0.8 * distance(2), 4 - 0.6 * distance(1)};
}

class ReleasedCheckpoint : public InTemporaryFolder {
 protected:
  void expect_model_after(int64_t steps) const {
    EXPECT_THAT(run.model.gain.value(), HasValues({after_adamw(1, 3, steps), after_adamw(-2, -1, steps)}));
    EXPECT_THAT(run.model.tied.value(), IsExactly(run.model.gain.value()));
    EXPECT_THAT(run.model.matrix.value(), HasValues(after_soap(steps)));
    // Each batch has mean 2 and unbiased variance 2.
    const double kept = std::pow(0.9, steps);
    EXPECT_THAT(state(run.model).at("norm.running_mean"), HasValues({2 - 2 * kept}));
    EXPECT_THAT(state(run.model).at("norm.running_var"), HasValues({2 - kept}));
  }

  ReleasedRun run;
  const io::Metadata metadata = io::load_checkpoint(fixture("released_run.safetensors"), run.parts());
};

TEST_F(ReleasedCheckpoint, HoldsTheValuesWorkedOutByHand) {
  EXPECT_EQ(metadata, io::Metadata({{"note", "a \"quoted\" café"}}));
  expect_model_after(3);

  const double mean = 1 - std::pow(ReleasedRun::kB1, 3);
  const double power = 1 - std::pow(ReleasedRun::kB2, 3);
  EXPECT_THAT(run.adamw.count(), IsTensor(DType::i32, {}, {3}));
  EXPECT_THAT(run.adamw.slots("adam").at("gain.m"), HasValues({3 * mean, -mean}));
  EXPECT_THAT(run.adamw.slots("adam").at("gain.v"), HasValues({9 * power, power}));
  EXPECT_THAT(run.soap.slots("soap").at("matrix.grams.1"), HasValues({4 * power, 0, 0, power}));
  EXPECT_EQ(run.loader.epoch(), 0);
  EXPECT_EQ(run.loader.batch(), 3);
  EXPECT_EQ(run.seen.value(), 15);  // of one rank's 10 and the other's 20
  for (const auto& [name, value] : run.plain) {
    if (name == "empty") continue;
    EXPECT_THAT(value, value.dtype() == DType::bool_ ? HasValues({0, 1, 1}) : HasValues({0, 3, 6})) << name;
  }
}

TEST_F(ReleasedCheckpoint, EveryTensorIsLoadedButTheRanksOwnCopies) {
  io::save_checkpoint(file, run.parts());
  const State loaded = io::load_safetensors(file);

  std::vector<std::string> passed_over;
  for (const auto& [name, value] : io::load_safetensors(fixture("released_run.safetensors"))) {
    if (name.starts_with("__")) {
      passed_over.push_back(name);
    } else {
      EXPECT_THAT(loaded.at(name), IsExactly(value)) << name;
    }
  }
  EXPECT_THAT(passed_over, testing::UnorderedElementsAre("__rank_0__.seen.total", "__rank_0__.seen.count",
                                                         "__rank_1__.seen.total", "__rank_1__.seen.count",
                                                         "__checksum__"));
}

TEST_F(ReleasedCheckpoint, GoesOnAsTheRunThatSavedItDid) {
  // The key and the batches are what make_released_run.cpp printed.
  EXPECT_THAT(clone(run.rngs)(), HasValues({1030174456, 4070259033}));
  for (const std::vector<double>& batch : std::vector<std::vector<double>>{{7, 4}, {2, 6}, {0, 3}}) {
    EXPECT_THAT(run.step(), HasValues(batch));
  }
  expect_model_after(6);

  ReleasedRun unbroken;
  for (int step = 0; step < 6; ++step) unbroken.step();
  for (const auto& [name, side] : run.others) {
    EXPECT_THAT(side.model.weight.value() - 1,
                IsClose(unbroken.others.at(name).model.weight.value() - 1, Tolerance{.absolute = 1e-6}))
        << name;
  }
}

}  // namespace
}  // namespace weft::test
