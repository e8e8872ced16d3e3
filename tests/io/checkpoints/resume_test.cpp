#include <weft/io/checkpoint.h>
#include <weft/io/loader.h>
#include <weft/optim/soap.h>
#include <weft/weft.h>

#include "io/files.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSteps = 20;

struct Regressor {
  nn::Linear up;
  nn::Dropout dropout;
  nn::Linear down;

  Tensor operator()(const Tensor& x) const { return down(dropout(tanh(up(x)))); }
};

using Batch = std::pair<Tensor, Tensor>;

/// Six batches to an epoch, of which the last is short.
io::Loader<Batch> shuffled_examples(const Rngs& rngs) {
  const Tensor x = random::normal(rngs(), {22, 5});
  return io::Loader(io::TensorDataset(Batch(x, square(x))), {.batch_size = 4, .shuffle = true, .seed = 3});
}

/// Goes on from whatever `folder` holds, and saves once it has taken step `last`.
void train(const fs::path& folder, int64_t last) {
  const Rngs rngs(1);
  Regressor model{.up = {5, 9, rngs}, .dropout = {0.25, rngs}, .down = {9, 5, rngs}};
  const auto schedule =
      optim::warmup_cosine_schedule({.peak = 0.05, .warmup_steps = 4, .total_steps = kSteps});
  Optimizer optimizer(model, optim::soap({.learning_rate = schedule, .precondition_frequency = 5}));
  io::Loader loader = shuffled_examples(rngs);
  const auto train_step = jit([&](const Batch& batch) {
    optimizer.update(model, grad(model, [&] { return mean(square(model(batch.first) - batch.second)); }));
  });

  const io::CheckpointParts parts{{"model", model}, {"optimizer", optimizer}, {"loader", loader}};
  io::Checkpoints checkpoints(folder, {.keep = kSteps});
  const auto restored = checkpoints.restore(parts);
  for (int64_t step = restored ? restored->step + 1 : 1; step <= last; ++step) train_step(loader.next());
  checkpoints.save(last, parts);
}

class Resuming : public InTemporaryFolder {
 protected:
  ~Resuming() override { unsetenv(kVariable); }

  /// The new process runs the current test up to this call, with a folder of its own that it leaves empty.
  void train_in_new_process(int64_t last) const {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    setenv(kVariable, run.c_str(), /*overwrite=*/0);
    EXPECT_EXIT(
        {
          fs::remove(folder);
          train(std::getenv(kVariable), last);
          std::_Exit(0);
        },
        ::testing::ExitedWithCode(0), "");
  }

  static constexpr const char* kVariable = "WEFT_TEST_RUN_FOLDER";
  const fs::path run = folder / "run";
};

TEST_F(Resuming, InNewProcessesGivesTheBitsOfARunThatNeverStopped) {
  // Within an epoch, on a refresh of SOAP's bases, and at the end of an epoch.
  const std::vector<int64_t> stops{7, 11, 12, kSteps};
  for (const int64_t stop : stops) train_in_new_process(stop);
  train(folder / "whole", kSteps);

  const io::Checkpoints resumed(run);
  const std::string expected = contents_of(io::Checkpoints(folder / "whole").path_of(kSteps));
  ASSERT_EQ(resumed.steps(), stops);
  EXPECT_TRUE(contents_of(resumed.path_of(kSteps)) == expected);
  for (const int64_t stop : stops) EXPECT_EQ(fs::file_size(resumed.path_of(stop)), expected.size());

  const auto weights = [&](int64_t step) {
    return io::load_safetensors(resumed.path_of(step)).at("model.up.weight").to_vector<float>();
  };
  EXPECT_NE(weights(12), weights(kSteps));
}

}  // namespace
}  // namespace weft::test
