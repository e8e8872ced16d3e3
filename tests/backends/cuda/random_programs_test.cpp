#include "backends/cuda/on_gpu.h"
#include "core/random_program_trials.h"

namespace weft::test {
namespace {

constexpr uint64_t kSeedsPerTest = 8;

/// The parameter is the first seed.
class RandomPrograms : public ::testing::TestWithParam<uint64_t> {
 protected:
  static void run_each(Trial (*make)(uint64_t seed)) {
    std::vector<Trial> trials;
    trials.reserve(kSeedsPerTest);
    for (uint64_t i = 0; i < kSeedsPerTest; ++i) trials.push_back(make(GetParam() + i));
    run_trials(trials, kOnlyCompiled);
    run_trials(std::span(trials).first(1), std::array{Execution::eager, Execution::unoptimized});
  }
};

INSTANTIATE_TEST_SUITE_P(, RandomPrograms,
                         ::testing::Range<uint64_t>(0, by_target(12, 2) * kSeedsPerTest, kSeedsPerTest),
                         ::testing::PrintToStringParamName());

TEST_P(RandomPrograms, AgreeWithTheReference) { run_each(make_program_trial); }

TEST_P(RandomPrograms, HaveTheGradientsOfTheReference) { run_each(make_program_gradient_trial); }

TEST_P(RandomPrograms, UpdateVariablesThatTheyAlsoRead) {
  for (uint64_t seed = GetParam(); seed < GetParam() + kSeedsPerTest; ++seed) {
    SCOPED_TRACE(detail::concat("seed ", seed));
    check_program_updates(seed);
  }
}

}  // namespace
}  // namespace weft::test
