#include <weft/core/ops/creation.h>
#include <weft/io/tokenizer.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <random>
#include <string>
#include <vector>

#include "io/files.h"
#include "support/matchers.h"

namespace weft::test {
namespace {

using io::Side;
using io::Tokenizer;
using io::Truncation;
using testing::ElementsAre;
using Ids = std::vector<int32_t>;

constexpr io::EncodeOptions kBare{.add_special_tokens = false};

/// [PAD] is 0, [UNK] 1, [CLS] 2, [SEP] 3, and "the cat sat on mat" are 5 to 9.
Tokenizer bert() { return Tokenizer::from_pretrained(fixture("bert_vocabulary")); }
Tokenizer gpt2() { return Tokenizer::from_pretrained(fixture("gpt2")); }

std::string repeated(std::string_view text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

using SmallVocabulary = InTemporaryFolder;

TEST_F(SmallVocabulary, ComposedAndDecomposedAccentsGiveTheSameTokens) {
  std::ofstream(folder / "vocab.txt") << "cafe\nmag\n##ic\n世\n界\n,\n";
  const Tokenizer tokenizer = Tokenizer::from_pretrained(folder);

  for (const char* text : {"Caf\u00e9, magi\u0107 世界", "Cafe\u0301, magic\u0301 世界"}) {
    std::vector<std::string> tokens;
    for (const int32_t id : tokenizer.encode(text, kBare).ids) tokens.push_back(tokenizer.id_to_token(id));
    EXPECT_THAT(tokens, ElementsAre("cafe", ",", "mag", "##ic", "世", "界"));
  }
}

TEST(Encode, SpecialTokensInTheTextCanBeOrdinaryText) {
  const Tokenizer tokenizer = gpt2();
  EXPECT_THAT(tokenizer.encode("<|endoftext|>").ids, ElementsAre(*tokenizer.special_ids().eos));

  const Ids ids = tokenizer.encode("<|endoftext|>", {.split_special_tokens = true}).ids;
  EXPECT_EQ(tokenizer.decode(ids, {.skip_special_tokens = true}), "<|endoftext|>");
}

TEST(Encode, InvalidUtf8IsReplacedAsPythonWould) {
  const Tokenizer tokenizer = gpt2();
  const auto round_trip = [&](std::string_view text) { return tokenizer.decode(tokenizer.encode(text).ids); };

  EXPECT_EQ(round_trip("caf\xE9 x"), "caf\uFFFD x");                     // Latin-1
  EXPECT_EQ(round_trip("\xF0\x9F\x98 \xE4\xB8"), "\uFFFD \uFFFD");       // cut short
  EXPECT_EQ(round_trip("\xC0\xAF\xE0\x80\xAF"), repeated("\uFFFD", 5));  // overlong
  EXPECT_EQ(round_trip("\xED\xA0\x80"), repeated("\uFFFD", 3));          // a surrogate
  EXPECT_EQ(round_trip("\xF4\x90\x80\x80"), repeated("\uFFFD", 4));      // above U+10FFFF
  EXPECT_THAT(bert().encode("the \xFF cat", kBare).ids, ElementsAre(5, 6));
}

// At this size, quadratic work would not finish.
TEST(Encode, TakesVeryLongRuns) {
  constexpr int kTimes = 300'000;
  const Tokenizer bytes = gpt2();
  for (const char* unit : {"a", " ", "a ", "<|"}) {
    const std::string text = repeated(unit, kTimes) + "b";
    EXPECT_TRUE(bytes.decode(bytes.encode(text).ids) == text) << '"' << unit << '"';
  }
  EXPECT_TRUE(bytes.decode(bytes.encode(repeated("\x80", kTimes)).ids) == repeated("\uFFFD", kTimes));
  EXPECT_THAT(bert().encode(repeated("a", kTimes), kBare).ids, ElementsAre(1));
  // These marks are out of canonical order.
  EXPECT_THAT(bert().encode("the" + repeated("\u0301\u0323", kTimes), kBare).ids, ElementsAre(5));
}

TEST(Encode, ThreadsShareATokenizer) {
  const Tokenizer tokenizer = gpt2();
  const auto encode = [&](int seed) {
    return tokenizer.encode(repeated(std::to_string(seed) + " the cat", 5000));
  };
  std::vector<std::future<io::Encoding>> results(4);
  for (int i = 0; i < 4; ++i) results[i] = std::async(std::launch::async, encode, i);
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(results[i].get() == encode(i));
}

TEST(Truncate, KeepsTheSpecialTokens) {
  EXPECT_THAT(bert().encode("the cat sat", {.max_length = 4}).ids, ElementsAre(2, 5, 6, 3));
  EXPECT_THAT(bert().encode("the cat sat", {.max_length = 4, .truncation_side = Side::left}).ids,
              ElementsAre(2, 6, 7, 3));
  EXPECT_THAT(bert().encode("the cat sat", {.max_length = 2}).ids, ElementsAre(2, 3));
  EXPECT_THAT(bert().encode("the cat sat", {.add_special_tokens = false, .max_length = 1}).ids,
              ElementsAre(5));
  EXPECT_ERROR(bert().encode("the", {.max_length = 1}), "max_length is 1", "take 2");
}

TEST(Truncate, SharesTheRoomBetweenAPair) {
  const auto cut = [](std::string_view first, std::string_view second, int64_t room,
                      Truncation truncation = Truncation::longest_first) {
    return bert().encode_pair(first, second, {.max_length = room + 3, .truncation = truncation}).ids;
  };
  EXPECT_THAT(cut("the", "cat sat on mat", 4), ElementsAre(2, 5, 3, 6, 7, 8, 3));
  EXPECT_THAT(cut("the cat sat", "on mat", 3), ElementsAre(2, 5, 6, 3, 8, 3));
  EXPECT_THAT(cut("the cat", "on mat", 3), ElementsAre(2, 5, 3, 8, 9, 3));
  EXPECT_THAT(cut("the cat", "sat on mat", 4, Truncation::only_first), ElementsAre(2, 5, 3, 7, 8, 9, 3));
  EXPECT_ERROR(cut("the cat", "sat on mat", 3, Truncation::only_first), "nothing of the first text");
}

TEST(Pad, FillsToTheLongest) {
  const auto [ids, type_ids, mask] = bert().encode_batch({"the cat", ""});

  EXPECT_THAT(ids, IsTensor(DType::i32, {2, 4}, {2, 5, 6, 3, 2, 3, 0, 0}));
  EXPECT_THAT(type_ids, IsTensor(DType::i32, {2, 4}, {0, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_THAT(mask, IsTensor(DType::bool_, {2, 4}, {1, 1, 1, 1, 1, 1, 0, 0}));
  EXPECT_THAT(bert().encode_batch({}).ids, HasType(DType::i32, {0, 0}));
}

TEST(Pad, TakesASideALengthAndAMultiple) {
  const Tokenizer tokenizer = bert();
  const std::vector encodings{tokenizer.encode_pair("the", "cat")};
  const auto [ids, type_ids, mask] = tokenizer.pad(encodings, {.multiple_of = 7, .side = Side::left});

  EXPECT_THAT(ids, HasValues({0, 0, 2, 5, 3, 6, 3}));
  EXPECT_THAT(type_ids, HasValues({0, 0, 0, 0, 0, 1, 1}));
  EXPECT_THAT(mask, HasValues({0, 0, 1, 1, 1, 1, 1}));
  EXPECT_THAT(tokenizer.pad(encodings, {.length = 6, .id = 9}).ids, HasValues({2, 5, 3, 6, 3, 9}));
  EXPECT_THAT(tokenizer.pad(encodings, {.multiple_of = 5}).ids, HasType(DType::i32, {1, 5}));
}

TEST(Pad, SaysWhatIsWrong) {
  EXPECT_ERROR(bert().encode_batch({"", "the cat"}, {}, {.length = 3}), "sequence 1 has 4 ids", "max_length");
  EXPECT_ERROR(bert().encode_batch({"the"}, {}, {.length = -1}), "length of -1");
  EXPECT_ERROR(bert().encode_batch({"the"}, {}, {.multiple_of = 0}), "multiple of 0");
  EXPECT_ERROR(bert().pad(std::vector{io::Encoding{.ids = {1, 2}}}), "2 ids but 0 type ids");
  EXPECT_ERROR(gpt2().encode_batch({"a", "a b c"}), "no padding token", "PadOptions::id");
  EXPECT_THAT(gpt2().encode_batch({"a", "b"}).mask, HasValues({1, 1}));
}

TEST(Decode, TakesATensor) {
  EXPECT_EQ(bert().decode(tensor<int64_t>({2, 5, 6, 3}), {.skip_special_tokens = true}), "the cat");
  EXPECT_ERROR(bert().decode(tensor<int32_t>({5, 6}, {1, 2})), "one axis", "[1, 2]");
  EXPECT_ERROR(bert().decode(tensor<float>({5})), "integers", "f32");
}

TEST(Decode, RefusesAnIdThatNamesNoToken) {
  EXPECT_INDEX_ERROR(bert().decode(Ids{5, -100}), "id -100");
  EXPECT_INDEX_ERROR(gpt2().id_to_token(340), "id 340", "below 340");
  EXPECT_INDEX_ERROR(bert().decode(tensor<int64_t>({(int64_t{1} << 32) + 5})), "id 4294967301");
}

TEST(StreamDecoder, HoldsBackPartOfACharacter) {
  const Tokenizer tokenizer = gpt2();
  const Ids ids = tokenizer.encode("\u20AC").ids;
  ASSERT_EQ(ids.size(), 3);

  io::StreamDecoder decoder(tokenizer);
  EXPECT_EQ(decoder.push(ids[0]), "");
  EXPECT_EQ(decoder.push(ids[1]), "");
  EXPECT_EQ(decoder.push(ids[2]), "\u20AC");
  EXPECT_EQ(decoder.push(ids[0]), "");
  EXPECT_EQ(decoder.push(*tokenizer.token_to_id("a")), "\uFFFDa");
  EXPECT_EQ(decoder.push(ids[0]), "");
  EXPECT_EQ(decoder.finish(), "\uFFFD");
  EXPECT_EQ(decoder.finish(), "");
}

TEST(StreamDecoder, BeginsAgainAfterFinishing) {
  io::StreamDecoder decoder(bert(), {.skip_special_tokens = true});
  EXPECT_EQ(decoder.push(2), "");
  EXPECT_EQ(decoder.push(5), "the");
  EXPECT_EQ(decoder.push(6), " cat");
  EXPECT_EQ(decoder.finish(), "");
  EXPECT_EQ(decoder.push(6), "cat");
}

TEST(StreamDecoder, GivesBackAnyTextInWholeCharacters) {
  const Tokenizer tokenizer = gpt2();
  const std::vector<std::string> parts{"a", " ", "\n", "é", "世", "😀", "\U0010FFFF", "'s", {'\0'}, "the"};
  std::mt19937 random(0);
  for (int trial = 0; trial < 200; ++trial) {
    std::string text;
    for (int i = 0; i < 12; ++i) text += parts[random() % parts.size()];
    io::StreamDecoder decoder(tokenizer);
    std::string streamed;
    for (const int32_t id : tokenizer.encode(text).ids) {
      streamed += decoder.push(id);
      ASSERT_NE(text[streamed.size()] & 0xC0, 0x80) << "stopped inside a character of " << text;
    }
    ASSERT_EQ(streamed, text);
  }
}

}  // namespace
}  // namespace weft::test
