#include "io/files.h"

#include <weft/io/hub.h>
#include <weft/io/tokenizer.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "support/matchers.h"

namespace weft::test {
namespace {

using io::Tokenizer;
using testing::ElementsAre;

constexpr std::string_view kWordPiece =
    R"("model": {"vocab": {"[UNK]": 0, "a": 1}, "unk_token": "[UNK]", "max_input_chars_per_word": 9})";
constexpr std::string_view kByteLevel =
    R"("pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"})";

class TokenizerFiles : public InTemporaryFolder {
 protected:
  void put(std::string_view name, std::string_view text) const {
    std::ofstream(folder / name, std::ios::binary) << text;
  }

  Tokenizer load() const { return Tokenizer::from_pretrained(folder); }

  /// From a tokenizer.json that has these members.
  Tokenizer load(std::string_view members, std::string_view more = R"("version": "1.0")") const {
    put("tokenizer.json", detail::concat('{', members, ',', more, '}'));
    return Tokenizer::from_file(folder / "tokenizer.json");
  }
};

TEST_F(TokenizerFiles, OtherModelsAreRefusedByName) {
  EXPECT_ERROR(load(R"("model": {"type": "WordLevel", "vocab": {"a": 0}})"), "tokenizer.json",
               "\"WordLevel\"");
  EXPECT_ERROR(load(R"("model": {"vocab": [["a", 0.0]]})", R"("normalizer": {"type": "Precompiled"})"),
               "\"Unigram\"", "WordPiece and byte-level BPE");
  EXPECT_ERROR(load(R"("model": {"vocab": {"a": 0}, "merges": []})"), "\"BPE\"", "only on bytes");
  for (const char* option :
       {R"("dropout": 0.1)", R"("byte_fallback": true)", R"("end_of_word_suffix": "w")"}) {
    const std::string_view name = std::string_view(option).substr(0, std::string_view(option).find(':'));
    EXPECT_ERROR(
        load(kByteLevel, detail::concat(R"("model": {"vocab": {"a": 0}, "merges": [], )", option, '}')), name,
        "not supported");
  }
}

TEST_F(TokenizerFiles, OtherStagesAreRefusedByName) {
  EXPECT_ERROR(load(kWordPiece, R"("normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}]})"),
               "normalizer \"Nmt\"");
  EXPECT_ERROR(load(kWordPiece, R"("pre_tokenizer": {"type": "Metaspace"})"), "pre-tokenizer \"Metaspace\"");
  EXPECT_ERROR(load(kWordPiece, kByteLevel), "\"ByteLevel\"", "only for BPE");
  EXPECT_ERROR(load(kWordPiece, R"("post_processor": {"type": "Other"})"), "post-processor \"Other\"");
  EXPECT_ERROR(load(kWordPiece, R"("decoder": {"type": "CTC"})"), "decoder \"CTC\"");

  const auto split = [&](std::string_view pattern, std::string_view behavior) {
    return load(kWordPiece, detail::concat(R"("pre_tokenizer": {"type": "Split", "pattern": {"Regex": ")",
                                           pattern, R"("}, "behavior": ")", behavior, "\"}"));
  };
  EXPECT_ERROR(split("a", "MergedWithNext"), "\"MergedWithNext\"");
  EXPECT_ERROR(split("[^a[b]]", "Isolated"), "a class inside a class");
  EXPECT_ERROR(split("a{1,3}+", "Isolated"), "a repeated count");
  EXPECT_ERROR(split(R"(\\h)", "Isolated"), R"(has \h)");
  EXPECT_ERROR(split("(a", "Isolated"), "cannot compile", "(a");
  EXPECT_THAT(split("b*", "Isolated").encode("aab").ids, ElementsAre(1, 1, 0));
}

TEST_F(TokenizerFiles, VocabularyFilesOfOtherClassesAreRefusedByName) {
  put("vocab.txt", "a\n");
  put("config.json", R"({"model_type": "t5"})");
  EXPECT_ERROR(load(), "\"t5\"", "no tokenizer.json");
  put("tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})");
  EXPECT_ERROR(load(), "\"BertJapaneseTokenizer\"");
}

TEST_F(TokenizerFiles, SentencePieceIsRefusedByName) {
  put("spiece.model", "");
  put("tokenizer_config.json", R"({"tokenizer_class": "T5Tokenizer"})");
  EXPECT_ERROR(load(), "\"T5Tokenizer\"", "WordPiece or byte-level BPE");
}

TEST_F(TokenizerFiles, MissingFilesAreNamed) {
  EXPECT_ERROR(load(), folder.string(), "tokenizer.json, or vocab.txt, or vocab.json and merges.txt");
  EXPECT_ERROR(Tokenizer::from_file(folder / "absent.json"), "absent.json", "No such file");
  put("vocab.json", R"({"a": 0})");
  EXPECT_ERROR(load(), "merges.txt");
  put("merges.txt", "");
  EXPECT_ERROR(load(), "merges.txt", "is empty");
  put("merges.txt", "#version: 0.2\n");
  put("tokenizer_config.json", R"({"tokenizer_class": "WhisperTokenizer"})");
  EXPECT_ERROR(load(), "lacks the special token \"<|startoftranscript|>\"");
}

TEST_F(TokenizerFiles, AHubThatIsOutOfReachKeepsItsErrorType) {
  const io::HubOptions options{.cache_folder = folder, .offline = true};
  EXPECT_THROW(Tokenizer::from_pretrained(io::ModelFiles("some/model", options)), io::HubUnavailable);

  // Only the model's own files are cached.
  const std::string commit(40, 'a');
  std::filesystem::create_directories(folder / "models--some--model/refs");
  std::filesystem::create_directories(folder / "models--some--model/snapshots" / commit);
  put("models--some--model/refs/main", commit);
  put("models--some--model/snapshots/" + commit + "/config.json", R"({"model_type": "t5"})");
  EXPECT_THROW(Tokenizer::from_pretrained(io::ModelFiles("some/model", options)), io::HubUnavailable);
}

TEST_F(TokenizerFiles, DamagedJsonIsExplained) {
  const auto load_text = [&](std::string_view text) {
    put("tokenizer.json", text);
    return load();
  };
  EXPECT_ERROR(load_text(""), "tokenizer.json", "not valid JSON");
  EXPECT_ERROR(load_text("{\n\"model\": {\"vo"), "not valid JSON", "line 2");
  EXPECT_ERROR(load_text("[]"), "JSON object");
  EXPECT_ERROR(load_text("{}"), "no \"model\"");
  EXPECT_ERROR(load_text(std::string(100'000, '[')), "nested");
  EXPECT_ERROR(load_text("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull");
  EXPECT_ERROR(load(kWordPiece, R"("normalizer": {"type": "BertNormalizer", "lowercase": "yes"})"),
               "\"lowercase\" should be true or false");
  EXPECT_ERROR(load(kWordPiece, R"("added_tokens": 3)"), "\"added_tokens\" should be a list");
  EXPECT_ERROR(load(kWordPiece, R"("post_processor": {"type": "TemplateProcessing", "single": []})"),
               "each text once");
}

TEST_F(TokenizerFiles, WhatIsPastALimitIsRefused) {
  const auto stages = [](size_t count) {
    return detail::concat(R"("normalizer": {"type": "Sequence", "normalizers": [)",
                          detail::join(std::vector<std::string>(count, R"({"type": "Lowercase"})")), "]}");
  };
  EXPECT_THAT(load(kWordPiece, stages(64)).encode("A").ids, ElementsAre(1));
  EXPECT_ERROR(load(kWordPiece, stages(65)), "normalizers", "limit of 64");

  const std::string longest(1024, 'b');
  const auto added = [](const std::string& token) {
    return R"("added_tokens": [{"id": 2, "content": ")" + token + "\"}]";
  };
  EXPECT_THAT(load(kWordPiece, added(longest)).encode(longest).ids, ElementsAre(2));
  EXPECT_ERROR(load(kWordPiece, added(longest + 'b')), "1025 bytes", "limit is 1024");
  EXPECT_ERROR(load(kWordPiece, R"x("pre_tokenizer": {"type": "Split", "behavior": "Isolated",
                                                      "pattern": {"Regex": "(*NO_JIT)a"}})x"),
               "verb");

  std::filesystem::resize_file(folder / "tokenizer.json", (1 << 28) + 1);
  EXPECT_ERROR(load(), "limit", "268435456");
  std::filesystem::remove(folder / "tokenizer.json");
  put("vocab.txt", longest + 'b');
  EXPECT_ERROR(load(), "1025 bytes", "limit is 1024");
}

TEST_F(TokenizerFiles, OlderFilesOfTheWrongShapeAreExplained) {
  put("vocab.txt", "a");
  put("added_tokens.json", R"({"b": 1})");
  put("special_tokens_map.json", R"({"added_tokens_decoder": 0})");
  EXPECT_ERROR(load(), "\"added_tokens_decoder\" should be an object");
}

TEST_F(TokenizerFiles, InconsistentVocabulariesAreExplained) {
  const auto load_model = [&](std::string_view vocabulary, std::string_view merges) {
    return load(kByteLevel,
                detail::concat(R"("model": {"vocab": )", vocabulary, R"(, "merges": )", merges, '}'));
  };
  EXPECT_ERROR(load_model("{}", "[]"), "vocabulary is empty");
  EXPECT_ERROR(load_model(R"({"a": -1})", "[]"), "\"a\" should be a whole number");
  EXPECT_ERROR(load_model(R"({"a": 4294967296})", "[]"), "4294967296");
  EXPECT_ERROR(load_model(R"({"a": 0, "b": 0})", "[]"), "both have the id 0");
  EXPECT_ERROR(load_model(R"({"a": 0})", R"(["a a"])"), "needs the token \"aa\"");
  EXPECT_ERROR(load_model(R"({"a": 0})", R"(["a a a"])"), "not two tokens");
  EXPECT_ERROR(load_model(R"({"a": 0})", R"([["a"]])"), "pairs of tokens");
  EXPECT_ERROR(load(R"("model": {"vocab": {"a": 0}, "unk_token": "?", "max_input_chars_per_word": 9})"),
               "unk_token");
  // A large id costs no memory.
  EXPECT_THAT(load_model(R"({"a": 1000000000})", "[]").encode("a").ids, ElementsAre(1'000'000'000));
}

TEST_F(TokenizerFiles, TextFilesMayComeFromWindows) {
  put("vocab.txt",
      "\xEF\xBB\xBFthe\r\ncat \r\n\r\nsat\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[PAD]\r\n[MASK]\r\n\r\n");
  put("tokenizer_config.json", "\xEF\xBB\xBF{\"model_max_length\": 1e30}\r\n");
  EXPECT_THAT(load().encode("the cat sat down").ids, ElementsAre(5, 0, 1, 3, 4, 6));
  EXPECT_EQ(load().vocab_size(), 9);
  EXPECT_EQ(load().model_max_length(), std::nullopt);

  put("vocab.txt", std::string_view("\xFF\xFE,\0\r\0\n\0\x16\x4E", 10));
  EXPECT_EQ(load().token_to_id("世"), 1);
  put("vocab.txt", "caf\xE9\n");
  EXPECT_ERROR(load(), "vocab.txt", "save it as UTF-8");
}

TEST_F(TokenizerFiles, StoredPaddingGivesItsSideAndTokenButNoLength) {
  const Tokenizer tokenizer =
      load(kWordPiece, R"("padding": {"strategy": {"Fixed": 8}, "direction": "Left", "pad_token": "_"})");
  EXPECT_THAT(tokenizer.encode_batch({"a", ""}, {}, {.length = 2}).ids, HasValues({2, 1, 2, 2}));
  EXPECT_THAT(tokenizer.encode_batch({"a"}).ids, HasType(DType::i32, {1, 1}));
}

TEST_F(TokenizerFiles, AnAddedTokenDecodesAsItIsSpelled) {
  const Tokenizer tokenizer = load(kByteLevel, R"("model": {"vocab": {"a": 0}, "merges": []},
                                                 "added_tokens": [{"id": 1, "content": "café"}])");
  EXPECT_EQ(tokenizer.decode(tokenizer.encode("acaféa").ids), "acaféa");
}

TEST_F(TokenizerFiles, SavingReplacesAnOlderTokenizer) {
  std::filesystem::copy(fixture("bert_vocabulary"), folder);
  const Tokenizer cased = Tokenizer::from_pretrained(fixture("bert_cased"));
  cased.save_pretrained(folder);

  EXPECT_EQ(load().encode("The [MASK] <a>"), cased.encode("The [MASK] <a>"));
  EXPECT_EQ(load().vocab_size(), cased.vocab_size());
  EXPECT_EQ(load().model_max_length(), 64);
  EXPECT_ERROR(cased.save_pretrained(folder / "vocab.txt"), "cannot save to", "vocab.txt");
}

}  // namespace
}  // namespace weft::test
