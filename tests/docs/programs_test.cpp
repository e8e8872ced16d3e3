// Runs the programs that were extracted from the README and the tutorial.
#include <weft/io/safetensors.h>

#include <cmath>
#include <fstream>
#include <string>

#include "examples/program.h"

namespace weft::test {
namespace {

using ::testing::HasSubstr;
using Docs = ProgramTest;

/// The number that follows `label` in `output`.
double figure(const std::string& output, const std::string& label) {
  return std::stod(output.substr(output.find(label + ' ')).substr(label.size()));
}

TEST_F(Docs, TheReadmeSavesAModelOfTheSine) {
  const Finished finished = run(WEFT_README, "");
  ASSERT_EQ(finished.status, 0) << finished.err;

  const State saved = io::load_safetensors(in_folder("mlp.safetensors"));
  const auto up = saved.at("up.weight").to_vector<double>();
  const auto bias = saved.at("up.bias").to_vector<double>();
  const auto down = saved.at("down.weight").to_vector<double>();
  for (const double x : {-2.5, -1.5, -0.5, 0.5, 1.5, 2.5}) {
    auto y = saved.at("down.bias").item<double>();
    for (size_t i = 0; i < up.size(); ++i) {
      const double hidden = up[i] * x + bias[i];
      y += down[i] * hidden * std::erfc(-hidden / std::sqrt(2.0)) / 2;
    }
    EXPECT_NEAR(y, std::sin(x), 0.1) << "at " << x;
  }
}

TEST_F(Docs, TheTutorialPrintsWhatItSaysAndLearns) {
  const Finished finished = run(WEFT_TUTORIAL, "");
  ASSERT_EQ(finished.status, 0) << finished.err;

  const std::string mark = "// prints ";
  std::ifstream page(WEFT_TUTORIAL_PAGE);
  size_t position = 0;
  for (std::string line; std::getline(page, line);) {
    if (line.find(mark) == std::string::npos) continue;
    const std::string promised = line.substr(line.find(mark) + mark.size()) + '\n';
    ASSERT_THAT(finished.out.substr(position), HasSubstr(promised));
    position = finished.out.find(promised, position) + promised.size();
  }
  EXPECT_EQ(position, finished.out.size()) << "the page's last promise is the program's last line";
  EXPECT_GT(figure(finished.out, "accuracy"), 0.95);
}

}  // namespace
}  // namespace weft::test
