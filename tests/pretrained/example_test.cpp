#include <nlohmann/json.hpp>

#include "examples/program.h"
#include "io/files.h"

namespace weft::test {
namespace {

using testing::StartsWith;

class Gpt2Example : public ProgramTest {
 protected:
  Finished gpt2(const std::string& arguments, std::string_view model = "gpt2") const {
    return run(WEFT_GPT2, "--threads 1 --model '" + fixture(model).string() + "' " + arguments);
  }
};

TEST_F(Gpt2Example, PrintsThePromptAndTransformersGreedyText) {
  const Finished finished = gpt2("--prompt Hello --tokens 20 --json");

  ASSERT_EQ(finished.status, 0) << finished.err;
  // The recorded tokens are bytes. Each "ӡ" takes two; stray ones and control characters are shown as "�".
  EXPECT_THAT(finished.out, StartsWith("Hello<�<�I���������ӡӡ��\n"));
  EXPECT_EQ(finished.figures().at("prompt_tokens"), 5);
  EXPECT_EQ(finished.figures().at("new_tokens"), 20);
}

TEST_F(Gpt2Example, SamplesByTheSeed) {
  const auto with_seed = [&](const std::string& seed) { return gpt2("--top-p 0.9 --seed " + seed).out; };

  EXPECT_EQ(with_seed("1"), with_seed("1"));
  EXPECT_NE(with_seed("1"), with_seed("2"));
}

TEST_F(Gpt2Example, StopsWhenThePositionsAreFullWithBf16WeightsToo) {
  const Finished finished = gpt2("--prompt " + std::string(30, 'a') + " --dtype bf16 --json");

  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(finished.figures().at("new_tokens"), 2);
}

TEST_F(Gpt2Example, SaysWhatToDoAboutARequestThatCannotBeMet) {
  EXPECT_THAT(gpt2("--prompt " + std::string(40, 'a')), failed_with(1, "40 tokens", "shorten the prompt"));
  EXPECT_THAT(gpt2("--prompt Hello --tokens 28"), failed_with(1, "at most 27 new tokens"));
  EXPECT_THAT(gpt2("", "bert_classifier"), failed_with(1, "\"bert\"", "choose a gpt2 model"));
  EXPECT_THAT(gpt2("--top-p 2"), failed_with(2, "--top-p"));
}

}  // namespace
}  // namespace weft::test
