#include <cstdlib>

#include "core/random_program_trials.h"

// WEFT_TEST_SEEDS=FIRST:LAST replaces the seeds, to reproduce one failure or to search further.
namespace weft::test {
namespace {

/// Calls `check` with each seed, until one fails.
void for_each_seed(uint64_t count, void (*check)(uint64_t seed)) {
  uint64_t first = 0;
  uint64_t last = count - 1;
  if (const char* range = std::getenv("WEFT_TEST_SEEDS")) {
    const std::string text = range;
    first = std::stoull(text);
    last = std::stoull(text.substr(text.find(':') + 1));
  }
  const ScopedThreadCount threads(3);
  for (uint64_t seed = first; seed <= last && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(detail::concat("seed ", seed));
    EXPECT_NO_THROW(check(seed));
  }
}

void expect_agreement(const Trial& trial) {
  run_trials({&trial, 1}, kCpuExecutions);
  EXPECT_FALSE(::testing::Test::HasFailure()) << traced_text(trial.function, trial.inputs);
}

TEST(RandomPrograms, AgreeWithTheReference) {
  for_each_seed(300, [](uint64_t seed) { expect_agreement(make_program_trial(seed)); });
}

TEST(RandomPrograms, HaveTheGradientsOfTheReference) {
  for_each_seed(150, [](uint64_t seed) { expect_agreement(make_program_gradient_trial(seed)); });
}

TEST(RandomPrograms, UpdateVariablesThatTheyAlsoRead) { for_each_seed(200, check_program_updates); }

}  // namespace
}  // namespace weft::test
