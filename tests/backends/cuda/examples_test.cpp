#include <weft/core/ops.h>
#include <weft/io/image.h>

#include <nlohmann/json.hpp>

#include "examples/program.h"

// The examples' own programs with --device cuda, linked to the double.
namespace weft::test {
namespace {

std::string on_double(const std::string& example) {
  return detail::concat(WEFT_PROGRAMS, '/', example, "_on_double");
}

struct Example {
  std::string name;
  /// Small enough for the double to compute.
  std::string small;
  /// Figures that depend on every step of the training.
  std::vector<std::string> scores;

  friend void PrintTo(const Example& example, std::ostream* stream) { *stream << example.name; }
};

class Examples : public ProgramTest, public ::testing::WithParamInterface<Example> {
 protected:
  Examples() {
    const DeviceScope scope(Device::cpu());
    std::string text;
    for (int line = 0; line < 5; ++line) text += "the quick brown fox jumps over the lazy dog\n";
    write("text.txt", text);
    for (int i = 0; i < 6; ++i) {
      const Tensor image = random::uniform(random::key(i), {10, 12});
      save(detail::concat("segments/images/", i), image);
      save(detail::concat("segments/masks/", i), image > 0.5);
      save(detail::concat("classes/dark/", i), image / 2);
      save(detail::concat("classes/light/", i), 1 - image / 2);
    }
  }

 private:
  void save(const std::string& name, const Tensor& image) const {
    std::filesystem::create_directories(in_folder(name).parent_path());
    io::save_png(in_folder(name + ".png"), image);
  }
};

std::vector<Example> examples() {
  const std::string gpt = "--text text.txt --layers 1 --heads 2 --width 16 --context 8 --batch 4";
  return {
      {"transformer", gpt + " --sample-bytes 4", {"train_loss", "val_loss"}},
      {"custom_optimizer", gpt + " --rank 2 --period 2", {"val_loss"}},
      {"optimizers", gpt + " --rates 1", {"adamw_val_loss", "muon_val_loss"}},
      {"unet", "--data segments --base 4 --depth 1 --crop 8 --batch 2", {"train_loss", "pixel_accuracy"}},
      {"classifier", "--data classes --width 4 --size 10 --batch 4", {"train_loss", "accuracy"}},
  };
}

INSTANTIATE_TEST_SUITE_P(, Examples, ::testing::ValuesIn(examples()),
                         [](const auto& info) { return info.param.name; });

TEST_P(Examples, TrainAsOnTheReference) {
  const std::string flags = GetParam().small + " --steps 4 --json";
  const Finished expected = run(on_double(GetParam().name), flags + " --device reference --out expected");
  const Finished actual = run(on_double(GetParam().name), flags + " --device cuda");
  ASSERT_EQ(expected.status, 0) << expected.err;
  ASSERT_EQ(actual.status, 0) << actual.out << actual.err;
  for (const std::string& figure : GetParam().scores)
    EXPECT_NEAR(actual.figures().at(figure), expected.figures().at(figure), 1e-4) << figure;
}

class DefaultSizes : public ProgramTest, public ::testing::WithParamInterface<std::string> {};

// `optimizers` has the model of `transformer`, and gives up when no loss falls, as none does here.
INSTANTIATE_TEST_SUITE_P(, DefaultSizes,
                         ::testing::Values("transformer", "custom_optimizer", "unet", "classifier"),
                         [](const auto& info) { return info.param; });

TEST_P(DefaultSizes, Compile) {
  const Finished finished =
      run("env", "WEFT_TEST_ONLY_COMPILE=1 '" + on_double(GetParam()) + "' --device cuda --steps 2");
  EXPECT_EQ(finished.status, 0) << finished.out << finished.err;
  EXPECT_THAT(finished.err, ::testing::ContainsRegex("NVRTC was given [1-9][0-9]+ kernels"));
}

}  // namespace
}  // namespace weft::test
