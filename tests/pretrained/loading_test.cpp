#include <weft/core/tensor_impl.h>
#include <weft/graph/module/split.h>
#include <weft/graph/transforms/jit.h>

#include <sstream>

#include "pretrained/tiny_models.h"

namespace weft::test {
namespace {

using models::BertClassifier;
using models::BertMaskedLm;
using models::Gpt2;
using testing::AllOf;
using testing::HasSubstr;

class Loading : public InModelFolder {
 protected:
  /// Rewrites the weights with `value` under `name`, or without `name` if `value` is undefined.
  void store(const std::string& name, const Tensor& value) const {
    State changed;
    for (const auto& entry : io::load_safetensors(file)) {
      if (entry.path != name) changed.set(entry.path, entry.value);
    }
    if (value.defined()) changed.set(name, value);
    io::save_safetensors(file, changed);
  }

  /// Expects the complaint about a copy of the tiny GPT-2 whose config has `new_text` for `old_text`.
  void expect_refusal(std::string_view old_text, std::string_view new_text,
                      std::initializer_list<std::string_view> fragments) const {
    std::filesystem::remove_all(folder);
    copy_fixture("gpt2");
    edit("config.json", old_text, new_text);
    EXPECT_TRUE(throws<Error>([&] { Gpt2::from_pretrained(folder); }, fragments));
  }
};

/// The kernel's description of the memory that holds the elements of `x`.
std::string mapping_of(const Tensor& x) {
  const auto address = reinterpret_cast<uintptr_t>(detail::data_of("test", x));
  std::istringstream maps(contents_of("/proc/self/maps"));
  for (std::string line; std::getline(maps, line);) {
    const uintptr_t end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    if (address < end) return line;
  }
  return "";
}

TEST_F(Loading, WidensShardedBf16AndF16Files) {
  for (const std::string name : {"gpt2_bf16_shards", "gpt2_f16"}) {
    const Tensor logits = Gpt2::from_pretrained(fixture(name))(recorded(name + ".ids"));
    EXPECT_EQ(logits.dtype(), DType::f32);
    EXPECT_THAT(logits, MatchesRecorded(name + ".logits"));
  }
}

TEST_F(Loading, GivesBf16WeightsWhenAsked) {
  const Gpt2 model = Gpt2::from_pretrained(fixture("gpt2"), {.dtype = DType::bf16});
  const State exact = state(tiny_gpt2(), of<Param>);

  for (const auto& [path, value] : exact)
    EXPECT_THAT(state(model).at(path), IsExactly(cast(value, DType::bf16)));
  EXPECT_THAT(model(recorded("gpt2.ids")), IsWithin(0.03, recorded("gpt2.logits")));
  EXPECT_EQ(model.generate({1, 2}, {.max_new_tokens = 3}).size(), 3);
  EXPECT_ERROR(Gpt2::from_pretrained(fixture("gpt2"), {.dtype = DType::i32}), "i32", "bf16");
}

TEST_F(Loading, PutsTheModelOnTheDefaultDevice) {
  const Gpt2 model = [] {
    const DeviceScope scope(Device::reference());
    return tiny_gpt2();
  }();

  for (const auto& [path, value] : state(model)) EXPECT_EQ(value.device(), Device::reference()) << path;
  EXPECT_EQ(model.generate(recorded("gpt2.ids")[0].to_vector<int32_t>(), {.max_new_tokens = 20}),
            recorded("gpt2.greedy")[0].to_vector<int32_t>());
}

TEST_F(Loading, MapsTheFileAndNeverWritesToIt) {
  copy_fixture("bert_classifier");
  const std::string before = contents_of(file);
  const auto model = BertClassifier::from_pretrained(folder);
  const Param& table = model.bert.tokens.weight;
  EXPECT_THAT(mapping_of(table.value()), HasSubstr(file.string()));

  const Tensor expected = table.value() + 1;
  jit([&] { table.assign(table.value() + 1); })();

  EXPECT_THAT(table.value(), IsExactly(expected));
  EXPECT_EQ(contents_of(file), before);
  EXPECT_THAT(BertClassifier::from_pretrained(folder)(recorded("bert.input_ids"), bert_inputs()),
              MatchesRecorded("bert.class_logits"));
}

TEST_F(Loading, FindsATiedWeightUnderEitherNameAndRefusesCopiesThatDiffer) {
  copy_fixture("gpt2");
  const Tensor table = io::load_safetensors(file).at("wte.weight");
  store("lm_head.weight", table + 1);
  EXPECT_ERROR(Gpt2::from_pretrained(folder), "\"wte.weight\" and \"lm_head.weight\" differ");

  store("lm_head.weight", table);
  store("wte.weight", {});
  EXPECT_THAT(Gpt2::from_pretrained(folder)(recorded("gpt2.ids")), MatchesRecorded("gpt2.logits"));
}

TEST_F(Loading, ListsNewAndUnusedWeightsUnlessGivenAReport) {
  testing::internal::CaptureStderr();
  BertMaskedLm::from_pretrained(fixture("bert_classifier"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("need training: \"transform.weight\""), HasSubstr("classifier.bias")));

  testing::internal::CaptureStderr();
  LoadReport report;
  BertMaskedLm::from_pretrained(fixture("bert_classifier"), {.report = &report});
  tiny_gpt2();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Loading, SaysWhatToDoAboutAnotherArchitecture) {
  EXPECT_ERROR(Gpt2::from_pretrained(fixture("bert_classifier")), "bert_classifier", "models::Bert");
  expect_refusal("\"gpt2\"", "\"llama\"", {"\"llama\", which Weft does not have", "choose a model"});
  expect_refusal("layer_idx\": false", "layer_idx\": true",
                 {"scale_attn_by_inverse_layer_idx", "only false"});
  expect_refusal("gelu_new", "mish", {"\"mish\" is not supported", "gelu_new"});
}

TEST_F(Loading, AnUnavailableHubKeepsItsOwnKindOfError) {
  const auto load = [&] {
    Gpt2::from_pretrained("someone/model", {.hub = {.cache_folder = folder, .offline = true}});
  };
  EXPECT_TRUE(throws<io::HubUnavailable>(load, {"someone/model", "name a folder"}));
}

TEST_F(Loading, NamesWhatIsWrongWithAConfig) {
  expect_refusal("{", "", {"config.json", "not valid JSON"});
  expect_refusal("null", std::string(100'000, '['), {"config.json", "64 deep"});
  expect_refusal("\"n_embd\": 12", R"("n_embd": "12")", {"config.json", "n_embd", "a whole number"});
  expect_refusal("\"n_embd\": 12", "\"n_embd\": 18446744073709551615", {"n_embd", "at most a billion"});
  expect_refusal("\"n_embd\": 12", "\"n_embd\": 999999", {"wte.weight", "[257, 12]", "[257, 999999]"});
  expect_refusal("\"n_embd\": 12", "\"n_embd\": 999999999", {"999999999"});
  expect_refusal("\"n_layer\": 2", "\"n_layer\": 999999999", {"n_layer", "1 to 1000"});
  expect_refusal("\"n_layer\": 2", "\"n_layer\": 3", {"weights lack", "h.2.ln_1.weight"});
  expect_refusal("\"n_head\": 3", "\"n_head\": 5", {"12 among 5 heads"});
  expect_refusal("\"n_head\": 3", "\"n_head\": 0", {"heads", "0"});
}

TEST_F(Loading, RefusesAConfigPastTheLimits) {
  copy_fixture("gpt2");
  std::filesystem::resize_file(folder / "config.json", (64 << 20) + 1);
  EXPECT_ERROR(Gpt2::from_pretrained(folder), "config.json", "limit", "67108864");
  std::ofstream(folder / "config.json") << R"({"model_type": "bert", "num_labels": 100001})";
  EXPECT_ERROR(models::Bert::from_pretrained(folder), "100001 labels", "limit is 100000;", "id2label");
}

TEST_F(Loading, TakesAnyNumberOfLabelsThatHaveNames) {
  constexpr int64_t kCount = 100'001;
  std::string names = R"("0": "first")";
  for (int64_t id = 1; id < kCount; ++id) names += ", \"" + std::to_string(id) + R"(": "other")";
  copy_fixture("bert_old_masked_lm");
  edit("config.json", "{", R"({"num_labels": 100001, "id2label": {)" + names + "},");
  LoadReport report;
  const auto model = BertClassifier::from_pretrained(folder, {.report = &report});
  EXPECT_EQ(model(zeros({1, 2}, DType::i32)).shape(), Shape({1, kCount}));
}

TEST_F(Loading, ReadsAConfigAsWindowsEditorsSaveIt) {
  copy_fixture("gpt2");
  edit("config.json", "{\n", "\xEF\xBB\xBF{\r\n");
  EXPECT_EQ(*Gpt2::from_pretrained(folder).config, *tiny_gpt2().config);
}

TEST_F(Loading, NamesWhatIsWrongWithTheWeights) {
  copy_fixture("gpt2");
  store("ln_f.bias", zeros({12}, DType::u8));
  EXPECT_ERROR(Gpt2::from_pretrained(folder), "ln_f.bias", "U8", "quantized");
  store("ln_f.beta", zeros({12}));
  EXPECT_ERROR(Gpt2::from_pretrained(folder), "twice", "ln_f.beta");
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 1);
  EXPECT_ERROR(Gpt2::from_pretrained(folder), "model.safetensors", "truncated");
  std::filesystem::rename(file, folder / "pytorch_model.bin");
  EXPECT_ERROR(Gpt2::from_pretrained(folder), "model.safetensors", "convert a pytorch_model.bin");
}

TEST_F(Loading, NamesAShardThatIsMissingOrOutsideTheFolder) {
  copy_fixture("gpt2_bf16_shards");
  std::filesystem::remove(folder / "model-00002-of-00002.safetensors");
  EXPECT_ERROR(Gpt2::from_pretrained(folder), "model-00002-of-00002.safetensors");
  edit("model.safetensors.index.json", "model-00001", "../model-00001");
  EXPECT_ERROR(Gpt2::from_pretrained(folder), "../model-00001");
}

}  // namespace
}  // namespace weft::test
