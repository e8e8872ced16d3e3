#include <weft/graph/module/split.h>
#include <weft/graph/transforms/grad.h>
#include <weft/io/tokenizer.h>
#include <weft/models/whisper_transcriber.h>
#include <weft/nn/losses.h>

#include "pretrained/tiny_models.h"

// What transformers computes is recorded by fixtures/make_whisper.py.
namespace weft::test {
namespace {

using detail::concat;
using models::Whisper;
using models::WhisperTranscriber;
using Tokens = std::vector<int32_t>;
using WhisperFolder = InModelFolder;

constexpr int64_t kClips = 6;

Tensor expected(std::string_view name) {
  return io::load_safetensors(fixture("whisper.safetensors")).at(name);
}

/// A recorded sequence without its prompt, timestamps and end.
Tokens expected_text(const Whisper& model, std::string_view name) {
  Tokens tokens = expected(name).to_vector<int32_t>();
  std::erase_if(tokens, [&](int32_t token) { return token >= model.config->eos_token_id; });
  return tokens;
}

/// It hears one second at a time.
Whisper small_whisper() { return Whisper::from_pretrained(fixture("small_whisper")); }

io::Audio sentence() { return io::load_audio(fixture("audio/sentence.flac"), {.sample_rate = 16000}); }

io::Audio clip(int64_t index) {
  return {sentence().samples[Slice{index * 4000, index * 4000 + 12000}], 16000};
}

Tensor two_clips(const Whisper& model) { return stack({model.features(clip(0)), model.features(clip(1))}); }

TEST(Whisper, OutputsAndTheEmbeddingsGradientMatchTransformers) {
  LoadReport report;
  const auto model = Whisper::from_pretrained(fixture("small_whisper"), {.report = &report});
  EXPECT_THAT(report.missing, testing::IsEmpty());
  EXPECT_THAT(report.unused, testing::IsEmpty());

  const Tensor features = two_clips(model);
  const Tensor ids = expected("tokens");
  EXPECT_THAT(model.encode(features), IsWithin(1e-4, expected("encoded")));
  EXPECT_THAT(model(features, ids), IsWithin(1e-4, expected("logits")));
  const State grads = grad(model, path("decoder.tokens.weight"),
                           [&] { return nn::cross_entropy(model(features, ids), flip(ids, {1})); });
  EXPECT_THAT(grads.at("decoder.tokens.weight"), IsWithin(1e-4, expected("gradient")));
}

TEST(Whisper, CachesGiveTheSameLogitsForABatch) {
  const Whisper model = small_whisper();
  const auto memory = model.make_memory(expected("encoded"));
  const auto caches = model.make_caches(2, 7);
  for (const Slice& some : {Slice{0, 4}, Slice{4, 5}, Slice{5, 7}}) {
    const Tensor logits = model.next_logits(memory, expected("tokens")[{Slice{}, some}], caches);
    EXPECT_THAT(logits, IsWithin(1e-5, expected("logits")[{Slice{}, some}][{Slice{}, -1}]));
  }
}

TEST(Whisper, ANewEncoderHasSinusoidsThatAreNoParameter) {
  const Whisper model({.vocab_size = 8, .d_model = 6, .max_source_positions = 3}, Rngs(0));
  EXPECT_THAT(model.encoder.positions[2], HasValues({std::sin(2), std::sin(2e-2), std::sin(2e-4), std::cos(2),
                                                     std::cos(2e-2), std::cos(2e-4)}));
  EXPECT_FALSE(state(model, of<Param>).contains("encoder.positions"));
}

TEST(Whisper, SaysWhatItCannotTake) {
  const Whisper model = small_whisper();
  EXPECT_ERROR(model.encode(zeros({1, 20, 100})), "needs [batch, 100, 20]", "WhisperTranscriber");
  EXPECT_ERROR(model.decode(zeros({1, 50, 15}), zeros({1, 3}, DType::i32)), "[batch, positions, 16]");
  EXPECT_ERROR(model.decode(zeros({1, 50, 16}), zeros({1, 33}, DType::i32)), "33 tokens", "32 positions");
  EXPECT_ERROR(model.next_logits({}, zeros({1, 1}, DType::i32), model.make_caches(1, 4)), "make_memory");
  EXPECT_ERROR(model.prompt("german"), "no language \"german\"", "de, en, zh");
  EXPECT_ERROR(model.prompt("de", "summarize"), "no task", "\"translate\"");
  EXPECT_ERROR(WhisperTranscriber(model).transcribe_encoded(zeros({2, 50, 16})), "one clip");
}

TEST(WhisperTranscriber, ChoosesTheLanguagesAndTokensThatTransformersChooses) {
  const Whisper model = small_whisper();
  WhisperTranscriber transcriber(model);
  for (int64_t i = 0; i < kClips; ++i) {
    SCOPED_TRACE(i);
    const models::Transcript detected = transcriber.transcribe(clip(i));
    EXPECT_EQ(model.prompt(detected.language)[1], expected("languages")[i].item<int32_t>());
    EXPECT_EQ(detected.tokens, expected_text(model, concat("detected.", i)));
    EXPECT_EQ(transcriber.transcribe(clip(i), {.language = "de"}).tokens,
              expected_text(model, concat("german.", i)));
    EXPECT_EQ(transcriber.transcribe(clip(i), {.language = "de", .task = "translate"}).tokens,
              expected_text(model, concat("english.", i)));
  }
}

TEST(WhisperTranscriber, FollowsTimestampsThroughLongAudioAsTransformersDoes) {
  const Whisper model = small_whisper();
  WhisperTranscriber transcriber(model);
  for (int64_t i = 0; i < kClips; ++i) {
    SCOPED_TRACE(i);
    Tokens streamed;
    const auto on_window = [&](std::span<const int32_t> tokens) {
      streamed.insert(streamed.end(), tokens.begin(), tokens.end());
    };
    const io::Audio audio{tile(sentence().samples[Slice{.start = i * 2000}], {2}), 16000};
    EXPECT_EQ(transcriber.transcribe(audio, {.on_window = on_window}).tokens,
              expected_text(model, concat("long.", i)));
    EXPECT_EQ(streamed, expected_text(model, concat("long.", i)));
  }
}

TEST(WhisperTranscriber, CompilesNothingForLaterClipsAndIgnoresLaterTraining) {
  const Whisper model = small_whisper();
  WhisperTranscriber transcriber(model);
  transcriber.transcribe(clip(0));
  const double seconds = transcriber.compile_seconds();
  EXPECT_GT(seconds, 0);
  model.decoder.tokens.weight.assign(zeros_like(model.decoder.tokens.weight.value()));
  EXPECT_EQ(transcriber.transcribe(clip(1)).tokens, expected_text(model, "detected.1"));
  EXPECT_EQ(transcriber.compile_seconds(), seconds);
}

TEST(Whisper, Bf16WeightsTakeF32Features) {
  const auto model = Whisper::from_pretrained(fixture("small_whisper"), {.dtype = DType::bf16});
  EXPECT_THAT(model(two_clips(model), expected("tokens")), IsWithin(0.1, expected("logits")));
  EXPECT_EQ(WhisperTranscriber(model).transcribe(clip(1)).language, "en");
}

TEST_F(WhisperFolder, HoldsWhatTransformersSavedAfterARoundTrip) {
  const Whisper model = small_whisper();
  model.save_pretrained(folder);
  const State original = io::load_safetensors(fixture("small_whisper/model.safetensors"));
  const State saved = io::load_safetensors(file);
  EXPECT_EQ(saved.size(), original.size());
  for (const auto& [name, value] : original) EXPECT_THAT(saved.at(name), IsExactly(value)) << name;

  const auto loaded = Whisper::from_pretrained(folder);
  models::WhisperGenerationConfig generation = *model.generation_config;
  generation.task = "transcribe";
  EXPECT_EQ(*loaded.config, *model.config);
  EXPECT_EQ(*loaded.generation_config, generation);
}

TEST_F(WhisperFolder, AStoredLanguageIsAssumedIfItIsACode) {
  copy_fixture("small_whisper");
  edit("generation_config.json", "{", R"({"language": "<|de|>",)");
  EXPECT_EQ(WhisperTranscriber(Whisper::from_pretrained(folder)).transcribe(clip(1)).language, "de");
  edit("generation_config.json", "<|de|>", "german");
  EXPECT_EQ(WhisperTranscriber(Whisper::from_pretrained(folder)).transcribe(clip(1)).language, "en");
}

TEST_F(WhisperFolder, AnEnglishOnlyModelHasNoLanguageInItsPrompt) {
  copy_fixture("small_whisper");
  edit("generation_config.json", R"("is_multilingual": true)", R"("is_multilingual": false)");
  const auto model = Whisper::from_pretrained(folder);
  EXPECT_EQ(model.prompt("en"), Tokens({264, 273}));
  EXPECT_EQ(WhisperTranscriber(model).transcribe(clip(0)).language, "en");
  EXPECT_ERROR(model.prompt("de"), "only transcribe English", "multilingual");
}

TEST_F(WhisperFolder, TranscribingNeedsAGenerationConfigThatFits) {
  copy_fixture("small_whisper");
  edit("generation_config.json", R"("<|de|>": 267)", R"("<|de|>": 50261)");
  EXPECT_ERROR(WhisperTranscriber(Whisper::from_pretrained(folder)), "is 50261", "0 to 324");
  std::filesystem::remove(folder / "generation_config.json");
  const auto model = Whisper::from_pretrained(folder);
  EXPECT_ERROR(WhisperTranscriber(model), "generation_config.json");
}

// This downloads 151 MB into the Hugging Face cache, once.
TEST(RealModels, WhisperTinyMatchesTransformers) {
  const std::string name = "openai/whisper-tiny";
  if (const std::string why = why_unavailable(name); !why.empty()) GTEST_SKIP() << why;
  const auto model = Whisper::from_pretrained(name);

  const Tensor encoded = model.encode(expand_dims(model.features(sentence()), 0));
  EXPECT_THAT((encoded[{Slice{}, Slice{.step = 100}, Slice{.step = 3}}]),
              IsWithin(1e-4, expected("tiny.encoded")));
  EXPECT_THAT(slice(model.decode(encoded, expected("tiny.tokens")), -1, {.step = 200}),
              IsWithin(1e-4, expected("tiny.logits")));

  const auto [tokens, language] = WhisperTranscriber(model).transcribe_encoded(encoded);
  EXPECT_EQ(language, "en");
  EXPECT_EQ(tokens, expected_text(model, "tiny.tokens"));
  EXPECT_EQ(io::Tokenizer::from_pretrained(name).decode(tokens), " The weather is very nice today.");
}

}  // namespace
}  // namespace weft::test
