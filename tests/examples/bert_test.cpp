#include <weft/core/ops.h>
#include <weft/io/safetensors.h>
#include <weft/io/table.h>

#include <nlohmann/json.hpp>

#include <format>

#include "examples/program.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::StartsWith;

/// "tiny" is a BERT of 16 positions that transformers saved, with the classes "bad", "so-so" and "good". The
/// word "w7" is its token 7. In the files, "w1" makes a text "yes" and "w2" makes it "no".
class BertExample : public ProgramTest {
 protected:
  BertExample() {
    fs::copy(WEFT_PRETRAINED_FIXTURES "/bert_classifier", in_folder("tiny"));
    std::vector<std::string> tokens{"[UNK]"};
    while (tokens.size() < 40) tokens.push_back(std::format("w{}", tokens.size()));
    tokens[recorded_ids.front()] = "[CLS]";
    tokens[recorded_ids.back()] = "[SEP]";
    write("tiny/vocab.txt", detail::join(tokens, "\n"));

    std::string rows = "text,label\n";
    for (int row = 0; row < 32; ++row) {
      for (int word = 0; word <= row % 3; ++word) rows += row % 2 == 0 ? "w1 " : "w2 ";
      rows += std::format("w{},{}\n", 6 + (row / 2), row % 2 == 0 ? "yes" : "no");
    }
    write("train.csv", rows);
    write("dev.tsv",
          "w1 w1 w7\tyes\nw2 w2 w8\tno\nw2 w2 w2 w9\tno\nw1 w1 w1 w10\tno\n");  // the last is wrong
  }

  Finished bert(const std::string& arguments) const { return run(WEFT_BERT, "--threads 1 " + arguments); }

  Finished train(const std::string& arguments) const {
    return bert("--model tiny --train train.csv --batch 8 --learning-rate 0.01 --save-every 1000 --json " +
                arguments);
  }

  /// With only twelve features, dropout would make it a matter of luck whether the model learns.
  void turn_off_dropout() const {
    nlohmann::json config = nlohmann::json::parse(read("tiny/config.json"));
    config["hidden_dropout_prob"] = config["attention_probs_dropout_prob"] = 0.0;
    write("tiny/config.json", config.dump());
  }

  State weights(const std::string& folder) const {
    return io::load_safetensors(in_folder(folder + "/model.safetensors"));
  }

  const State recorded = io::load_safetensors(WEFT_PRETRAINED_FIXTURES "/tiny_outputs.safetensors");
  /// The second input that transformers classified, less its padding.
  const std::vector<int64_t> recorded_ids =
      slice(recorded.at("bert.input_ids")[1], 0, {0, 4}).to_vector<int64_t>();
};

TEST_F(BertExample, PredictsWhatTransformersDoesHoweverItIsPadded) {
  const Tensor probabilities = softmax(recorded.at("bert.class_logits")[1]);
  const std::string text = std::format("w{} w{}", recorded_ids[1], recorded_ids[2]);
  const std::array classes{"bad", "so-so", "good"};
  const std::string line =
      std::format("{}\t{:.4f}\t{}\n", classes.at(argmax(probabilities, 0).item<int32_t>()),
                  max(probabilities).item<float>(), text);
  write("texts.txt", text + "\nw1 w2 w3 w1 w2 w3 w1\n");

  EXPECT_EQ(bert("--model tiny --predict '" + text + "'").out, line);
  EXPECT_THAT(bert("--model tiny --predict texts.txt").out, StartsWith(line));
}

TEST_F(BertExample, LearnsAndSavesAModelThatGivesTheSameAnswers) {
  turn_off_dropout();
  for (const char* method : {"--optimizer adamw", "--optimizer soap", "--lora", "--bf16"}) {
    SCOPED_TRACE(method);
    const Finished trained = train(std::format("--eval dev.tsv --epochs 30 {}", method));

    ASSERT_EQ(trained.status, 0) << trained.err;
    EXPECT_EQ(trained.figures().at("steps"), 120);
    EXPECT_EQ(trained.figures().at("accuracy"), 0.75);
    EXPECT_THAT(bert("--eval dev.tsv").out, StartsWith("accuracy 0.7500 on 4 texts"));
    EXPECT_THAT(bert("--predict 'W1 w1 w9'").out, MatchesRegex("yes\t[01]\\.[0-9]{4}\tW1 w1 w9\n"));
  }
}

TEST_F(BertExample, LoraChangesOnlyQueriesValuesAndTheHead) {
  const Finished trained = train("--lora --lora-rank 2");

  // Two adapters in each of two layers, and a head for two classes.
  EXPECT_EQ(trained.figures().at("trained_params"), (4 * 2 * (12 + 12)) + (2 * 12) + 2);
  const State before = weights("tiny");
  const State after = weights("out/bert/model");
  ASSERT_EQ(after.size(), before.size());
  for (const auto& [name, value] : before) {
    if (name.starts_with("classifier.")) continue;
    const bool is_adapted = name.ends_with("query.weight") || name.ends_with("value.weight");
    EXPECT_EQ(any(after.at(name) != value).item<bool>(), is_adapted) << name;
  }
}

TEST_F(BertExample, ResumesToTheSameModel) {
  for (const char* method : {"--optimizer soap", "--lora"}) {
    const std::string flags = std::format("--steps 14 --save-every 5 {}", method);
    train(flags + " --out whole");
    train(flags + " --out resumed");
    fs::remove(in_folder("resumed/checkpoints/step-00000014.safetensors"));
    fs::remove_all(in_folder("resumed/model"));

    EXPECT_THAT(train(flags + " --out resumed --resume").out, HasSubstr("resumed after step 10"));
    EXPECT_THAT(read("resumed/metrics.csv"), AllOf(StartsWith("step,loss\n1,"), read("whole/metrics.csv")));
    EXPECT_TRUE(read("resumed/model/model.safetensors") == read("whole/model/model.safetensors")) << method;
  }
}

TEST_F(BertExample, RefusesToResumeWithOtherClasses) {
  write("train.csv", "text,label\nw1,yes\nw2,no\nw3,yes\nw4,no\n");
  ASSERT_EQ(train("--steps 2").status, 0);
  write("train.csv", "text,label\nw1,cat\nw2,dog\nw3,cat\nw4,dog\n");

  const Finished resumed = train("--steps 4 --resume");

  EXPECT_EQ(resumed.status, 1);
  EXPECT_THAT(resumed.err, HasSubstr("has the classes no, yes, but this run has cat, dog"));
  EXPECT_THAT(read("out/bert/model/config.json"), HasSubstr("yes"));
}

TEST_F(BertExample, LearnsFromTheSecondTextOfEachPair) {
  turn_off_dropout();
  std::string rows;
  for (int row = 0; row < 16; ++row) {
    rows += std::format(R"({{"premise": "w3", "hypothesis": "w{}", "label": {}}})", 1 + (row % 2), row % 2) +
            '\n';
  }
  write("train.csv", rows);

  EXPECT_EQ(train("--eval train.csv --epochs 40").figures().at("accuracy"), 1.0);
  EXPECT_THAT(bert("--predict w3 --pair w2").out, StartsWith("1\t"));
  EXPECT_THAT(train("--predict w3"), failed_with(1, "'train.csv' has pairs", "--predict has single texts"));
}

TEST_F(BertExample, WritesPredictionsThatASpreadsheetShowsAsText) {
  write("odd.csv", "text,label\n\n=1+1,good\n\"a \"\"b\"\",\nc\",bad\n");

  ASSERT_EQ(bert("--model tiny --eval odd.csv").status, 0);

  const io::Table table = io::load_table(in_folder("out/bert/predictions.csv"), {.header = true});
  ASSERT_EQ(table.rows(), 2);
  EXPECT_EQ(table.at(0, table.column("line")), "3");
  EXPECT_EQ(table.at(0, table.column("text")), "'=1+1");
  EXPECT_EQ(table.at(1, table.column("text")), "a \"b\",\nc");
  EXPECT_EQ(table.at(1, table.column("label")), "bad");
}

TEST_F(BertExample, CutsTextThatIsLongerThanTheModelAndSaysSo) {
  const std::string fits = "w1 w2 w3 w1 w2 w3 w1 w2 w3 w1 w2 w3 w1 w2";
  const Finished whole = bert("--model tiny --predict '" + fits + "'");
  const Finished cut = bert("--model tiny --predict '" + fits + " w7 w8'");

  EXPECT_EQ(whole.err, "");
  EXPECT_THAT(cut.err, AllOf(HasSubstr("18 tokens to 16"), HasSubstr("split long texts")));
  EXPECT_THAT(cut.out, StartsWith(whole.out.substr(0, whole.out.size() - 1)));
  EXPECT_THAT(bert("--model tiny --predict w1 --max-length 17"), failed_with(1, "16 positions"));
}

TEST_F(BertExample, FindsMistakesBeforeTraining) {
  write("other.tsv", "text\tlabel\nw2\tmaybe\n");
  write("same.csv", "text,label\nw1,yes\nw2,yes\n");
  write("unnamed.csv", "7,w1,0\n8,w2,1\n");

  EXPECT_THAT(bert(""), failed_with(1, "--train FILE"));
  EXPECT_THAT(bert("--predict w1"), failed_with(1, "no model in 'out/bert/model'"));
  EXPECT_THAT(train("--eval other.tsv"), failed_with(1, "other.tsv", "line 2", "\"maybe\""));
  EXPECT_THAT(train("--pair w1"), failed_with(1, "--pair goes with --predict"));
  EXPECT_THAT(bert("--train same.csv"), failed_with(1, "two classes"));
  EXPECT_THAT(bert("--train unnamed.csv"), failed_with(1, "cannot tell", "--text-column"));
  EXPECT_FALSE(fs::exists(in_folder("out/bert/metrics.csv")));
  EXPECT_EQ(bert("--model tiny --train unnamed.csv --text-column 2 --label-column 3").status, 0);
}

TEST_F(BertExample, ReadsAFileOfAnyExtensionRatherThanClassifyingItsName) {
  write("texts.json", R"({"text": "w1 w2"})");
  write("texts.xlsx", std::string("PK\0", 3));
  write("w1", "w2\n");

  EXPECT_THAT(bert("--model tiny --predict texts.json").out, EndsWith("\tw1 w2\n"));
  EXPECT_THAT(bert("--model tiny --predict texts.xlsx"), failed_with(1, "texts.xlsx", "workbooks"));
  EXPECT_THAT(bert("--model tiny --predict w1").out, EndsWith("\tw1\n"));
}

TEST_F(BertExample, RefusesToPredictWithAModelThatGivesOneScore) {
  State scorer;
  for (const auto& [name, value] : weights("tiny")) {
    scorer.set(name, name.starts_with("classifier.") ? slice(value, 0, {0, 1}) : value);
  }
  io::save_safetensors(in_folder("tiny/model.safetensors"), scorer);
  nlohmann::json config = nlohmann::json::parse(read("tiny/config.json"));
  config["id2label"] = {{"0", "LABEL_0"}};
  write("tiny/config.json", config.dump());

  EXPECT_THAT(bert("--model tiny --predict w1"), failed_with(1, "one score and no classes"));
}

TEST_F(BertExample, RefusesToPredictWithAMultiLabelModelButRetrainsIt) {
  nlohmann::json config = nlohmann::json::parse(read("tiny/config.json"));
  config["problem_type"] = "multi_label_classification";
  write("tiny/config.json", config.dump());

  EXPECT_THAT(bert("--model tiny --predict w1"), failed_with(1, "trained for multi_label_classification"));
  ASSERT_EQ(train("--steps 1").status, 0);
  EXPECT_EQ(bert("--predict w1").status, 0);
}

TEST_F(BertExample, RefusesToPredictWithAHeadThatWasNeverTrained) {
  fs::copy(WEFT_PRETRAINED_FIXTURES "/bert_old_masked_lm", in_folder("bare"));

  EXPECT_THAT(bert("--model bare --predict w1"), failed_with(1, "has not learned to classify", "--train"));
}

}  // namespace
}  // namespace weft::test
