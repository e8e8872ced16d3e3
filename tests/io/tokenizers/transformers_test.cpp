#include <weft/io/detail/text_encoding.h>
#include <weft/io/hub.h>
#include <weft/io/tokenizer.h>
#include <weft/io/tokenizers/unicode.h>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "io/files.h"

// Compares with what transformers gave: see fixtures/make_fixtures.py.
namespace weft::test {
namespace {

using Json = nlohmann::json;
using Ids = std::vector<int32_t>;

void expect_same_texts(const io::Tokenizer& tokenizer, const Json& texts, const Json& expected) {
  ASSERT_FALSE(texts.empty());
  for (size_t i = 0; i < texts.size(); ++i) {
    SCOPED_TRACE(texts[i].dump());
    const auto ids = expected.at("ids").at(i).get<Ids>();
    EXPECT_EQ(tokenizer.encode(texts[i].get<std::string>()).ids, ids);
    EXPECT_EQ(tokenizer.decode(ids), expected.at("decoded").at(i).get<std::string>());
    EXPECT_EQ(tokenizer.decode(ids, {.skip_special_tokens = true}),
              expected.at("decoded_without_specials").at(i).get<std::string>());
  }
}

void expect_same_pair(const io::Tokenizer& tokenizer, const std::vector<std::string>& texts,
                      const Json& call) {
  SCOPED_TRACE(call.dump());
  io::EncodeOptions options{.add_special_tokens = call.value("add_special_tokens", true)};
  if (call.contains("max_length")) options.max_length = call.at("max_length").get<int64_t>();
  if (call.value("truncation", "") == "only_second") options.truncation = io::Truncation::only_second;
  const io::Encoding encoding = tokenizer.encode_pair(texts[0], texts[1], options);
  EXPECT_EQ(encoding.ids, call.at("ids").get<Ids>());
  EXPECT_EQ(encoding.type_ids, call.at("type_ids").get<Ids>());
}

Json read_expected() { return Json::parse(contents_of(fixture("expected.json"))); }

void expect_same_on_every_character(const io::Tokenizer& tokenizer, const std::string& name) {
  const std::vector<std::array<uint32_t, 3>> blocks = read_expected().at(name).at("blocks");
  ASSERT_FALSE(blocks.empty());
  for (const auto& [first, end, expected] : blocks) {
    std::string text;
    for (char32_t code = first; code < end; ++code) {
      std::string word = "a";
      detail::append_utf8(word, code);
      text.append(word).append("'s ").append(word).append("a ");
    }
    uint32_t checksum = 0;
    for (const int32_t id : tokenizer.encode(text).ids) checksum = checksum * 31 + id + 1;
    EXPECT_EQ(checksum, expected) << name << ", in the block at U+" << std::hex << first;
  }
}

void expect_same_as_transformers(const io::Tokenizer& tokenizer, const std::string& name) {
  const Json all = read_expected();
  const Json& expected = all.at(name);
  expect_same_texts(tokenizer, all.at("texts"), expected);
  for (const Json& call : expected.at("pairs")) expect_same_pair(tokenizer, all.at("pair"), call);
  EXPECT_EQ(tokenizer.vocab_size(), expected.at("vocab_size").get<int64_t>());

  // Where the files name no roles, transformers has none, and Weft goes by the usual spellings.
  if (const Json& roles = expected.at("roles"); !roles.is_null()) {
    const auto to_json = [](std::optional<int32_t> id) { return id ? Json(*id) : Json(); };
    const io::SpecialIds& ids = tokenizer.special_ids();
    EXPECT_EQ(roles, (Json{{"eos", to_json(ids.eos)},
                           {"pad", to_json(ids.pad)},
                           {"cls", to_json(ids.cls)},
                           {"mask", to_json(ids.mask)}}));
  }
}

std::string test_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param.substr(info.param.find('/') + 1);
  std::ranges::replace(name, '-', '_');
  return name;
}

class TinyTokenizer : public InTemporaryFolder, public testing::WithParamInterface<std::string> {};

TEST_P(TinyTokenizer, AgreesWithTransformers) {
  expect_same_as_transformers(io::Tokenizer::from_pretrained(fixture(GetParam())), GetParam());
}

TEST_P(TinyTokenizer, StillAgreesAfterSaving) {
  io::Tokenizer::from_pretrained(fixture(GetParam())).save_pretrained(folder / "new" / "folder");
  expect_same_as_transformers(io::Tokenizer::from_pretrained(folder / "new" / "folder"), GetParam());
}

INSTANTIATE_TEST_SUITE_P(, TinyTokenizer,
                         testing::Values("bert_cased", "bert_vocabulary", "gpt2", "gpt2_vocabulary",
                                         "roberta_stages", "split_stages", "whisper_vocabulary",
                                         "word_piece_stages"),
                         test_name);

TEST(Characters, AreClassedAsInTransformers) {
  for (const char* name : {"bert_vocabulary", "word_piece_stages"}) {
    expect_same_on_every_character(io::Tokenizer::from_pretrained(fixture(name)), name);
  }
}

class HubTokenizer : public testing::TestWithParam<std::string> {};

TEST_P(HubTokenizer, AgreesWithTransformers) {
  const io::ModelFiles files(GetParam(), {.show_progress = false, .retries = 0});
  try {
    files.path("tokenizer.json");
    files.path("tokenizer_config.json");
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  const auto tokenizer = io::Tokenizer::from_pretrained(files);
  expect_same_as_transformers(tokenizer, GetParam());
  if (GetParam() == "openai-community/gpt2") expect_same_on_every_character(tokenizer, GetParam());
}

INSTANTIATE_TEST_SUITE_P(, HubTokenizer,
                         testing::Values("google-bert/bert-base-uncased", "google-bert/bert-base-cased",
                                         "sentence-transformers/all-MiniLM-L6-v2", "openai-community/gpt2",
                                         "openai/whisper-tiny"),
                         test_name);

}  // namespace
}  // namespace weft::test
