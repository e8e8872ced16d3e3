#include <weft/core/error.h>
#include <weft/io/tokenizers/description.h>

#include <algorithm>
#include <utility>

// Builds each stage that tokenizer.json describes.
namespace weft::detail::tokenizers {
namespace {

// The work for each character of a text grows with both of these.
constexpr size_t kMostStages = 64;
/// In bytes, for tokens that are matched against the text: added ones, and WordPiece's.
constexpr size_t kLongestToken = 1024;

void check_token_length(size_t bytes) {
  if (bytes > kLongestToken) fail("it has a token of ", bytes, " bytes, and the limit is ", kLongestToken);
}

[[noreturn]] void refuse(std::string_view stage, std::string_view type, std::string_view supported) {
  fail("the ", stage, " \"", type, "\" is not supported; Weft has ", supported);
}

/// The members of a "Sequence", whose list is under `key`, however they nest; or else the one stage, or none.
std::vector<const Json*> flatten(const Json& stage, std::string_view key) {
  if (stage.is_null()) return {};
  if (text_member(stage, "type") != "Sequence") return {&stage};
  std::vector<const Json*> stages;
  for (const Json& inner : list_member(stage, key)) {
    const std::vector<const Json*> more = flatten(inner, key);
    stages.insert(stages.end(), more.begin(), more.end());
    if (stages.size() > kMostStages) fail("it has more \"", key, "\" than the limit of ", kMostStages);
  }
  return stages;
}

void append_normalizer(const Json& stage, Normalizer& steps) {
  using enum Normalization;
  static const std::map<std::string, Normalization> plain{{"NFC", nfc},
                                                          {"NFD", nfd},
                                                          {"NFKC", nfkc},
                                                          {"NFKD", nfkd},
                                                          {"Lowercase", lowercase},
                                                          {"StripAccents", drop_marks}};
  const std::string type = text_member(stage, "type");
  if (plain.contains(type)) {
    steps.push_back(plain.at(type));
  } else if (type == "BertNormalizer") {
    const bool lowers = flag_member(stage, "lowercase", true);
    if (flag_member(stage, "clean_text", true)) steps.push_back(clean);
    if (flag_member(stage, "handle_chinese_chars", true)) steps.push_back(space_ideographs);
    if (flag_member(stage, "strip_accents", lowers)) steps.insert(steps.end(), {nfd, drop_nonspacing_marks});
    if (lowers) steps.push_back(lowercase);
  } else if (type == "Strip") {
    if (flag_member(stage, "strip_left", true)) steps.push_back(strip_left);
    if (flag_member(stage, "strip_right", true)) steps.push_back(strip_right);
  } else {
    refuse("normalizer", type, "BertNormalizer, NFC, NFD, NFKC, NFKD, Lowercase, StripAccents and Strip");
  }
}

Splitter to_splitter(const Json& stage) {
  const std::string type = text_member(stage, "type");
  if (type == "BertPreTokenizer") return Splitter::bert();
  if (type == "Whitespace") return Splitter::words_and_signs();
  if (type == "WhitespaceSplit") return Splitter::at_white_space();
  if (type == "Digits") return Splitter::digits(flag_member(stage, "individual_digits", false));
  if (type == "ByteLevel") {
    Splitter splitter = flag_member(stage, "use_regex", true) ? Splitter::gpt2() : Splitter();
    splitter.adds_prefix_space = flag_member(stage, "add_prefix_space", true);
    return splitter;
  }
  if (type != "Split") {
    refuse("pre-tokenizer", type,
           "BertPreTokenizer, ByteLevel, Whitespace, WhitespaceSplit, Digits and Split");
  }
  const std::string pattern = text_member(member(stage, "pattern"), "Regex");
  if (pattern.empty()) refuse("Split pattern", member(stage, "pattern").dump(), "Regex");
  const std::string behavior = text_member(stage, "behavior");
  const bool keeps_matches_alone = behavior == "Removed" && flag_member(stage, "invert", false);
  if (behavior != "Isolated" && !keeps_matches_alone) {
    refuse("Split behavior", behavior, "Isolated, and Removed with \"invert\"");
  }
  return {.pattern = Regex(from_oniguruma(pattern)), .keeps_gaps = !keeps_matches_alone};
}

/// Older files leave it out.
std::string type_of_model(const Json& model) {
  if (model.is_null()) fail("it has no \"model\", so it is not a tokenizer.json");
  const char* implied = model.contains("merges")                     ? "BPE"
                        : model.contains("max_input_chars_per_word") ? "WordPiece"
                        : member(model, "vocab").is_array()          ? "Unigram"
                                                                     : "WordLevel";
  std::string type = text_member(model, "type", implied);
  if (type != "BPE" && type != "WordPiece") refuse("tokenizer model", type, "WordPiece and byte-level BPE");
  return type;
}

/// `BytePairs` turns words into bytes itself, so "ByteLevel" must come last, and for it alone.
void check_byte_level(const std::vector<const Json*>& splitters, bool wanted) {
  const auto found = std::ranges::find(splitters, "ByteLevel",
                                       [](const Json* stage) { return text_member(*stage, "type"); });
  if (wanted && splitters.end() - found != 1) {
    refuse("tokenizer model", "BPE", "it only on bytes, with ByteLevel as the last pre-tokenizer");
  }
  if (!wanted && found != splitters.end()) refuse("pre-tokenizer", "ByteLevel", "it only for BPE");
}

int32_t unknown_id(const Json& model, const Tokens& tokens) {
  const std::string token = text_member(model, "unk_token");
  if (const std::optional<int32_t> id = tokens.id_of(token)) return *id;
  fail("its vocabulary lacks its \"unk_token\", \"", token, '"');
}

WordPiece to_word_piece(const Json& model, const Tokens& tokens) {
  const std::string prefix = text_member(model, "continuing_subword_prefix", "##");
  check_token_length(std::max(prefix.size(), tokens.of_model.longest_token()));
  return {.unknown_id = unknown_id(model, tokens),
          .max_characters = to_index(member(model, "max_input_chars_per_word"), "max_input_chars_per_word"),
          .prefix = prefix};
}

BytePairs to_byte_pairs(const Json& model, const Description& description) {
  for (const std::string_view key :
       {"dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback"}) {
    const Json& value = member(model, key);
    const bool off = value.is_null() || value == 0 || value == false || value == Json("");
    if (!off) refuse("BPE option", key, "byte-level BPE without it");
  }
  BytePairs::Options options{.fuses_unknowns = flag_member(model, "fuse_unk", false),
                             .takes_whole_words = flag_member(model, "ignore_merges", false)};
  if (!member(model, "unk_token").is_null()) options.unknown_id = unknown_id(model, description.tokens);
  return {description.tokens.of_model, description.merges, options};
}

Decoder to_decoder(const Json& stage) {
  if (stage.is_null()) return {};
  const std::string type = text_member(stage, "type");
  if (type == "ByteLevel") return {.kind = Decoder::Kind::byte_level};
  if (type != "WordPiece") refuse("decoder", type, "WordPiece and ByteLevel");
  return {.kind = Decoder::Kind::word_piece,
          .prefix = text_member(stage, "prefix", "##"),
          .cleans_up = flag_member(stage, "cleanup", true)};
}

/// The template under `key` in a "TemplateProcessing", which must place each of the `texts` once.
Frame to_frame(const Json& stage, std::string_view key, std::string_view texts) {
  constexpr size_t kMostPieces = 1024;
  Frame frame;
  std::string placed;
  for (const Json& piece : list_member(stage, key)) {
    const bool is_text = piece.contains("Sequence");
    const Json& fields = member(piece, is_text ? "Sequence" : "SpecialToken");
    const std::string name = text_member(fields, "id");
    const int32_t type_id = to_index(member(fields, "type_id"), "type_id");
    if (is_text) {
      if (name != "A" && name != "B") fail("its template has the text \"", name, "\", not A or B");
      frame.push_back({.text = name == "B" ? 1 : 0, .type_id = type_id});
      placed += name;
      continue;
    }
    const Json& special = member(member(stage, "special_tokens"), name);
    if (special.is_null()) fail("its template has the token \"", name, "\", but no id for it");
    for (const Json& id : list_member(special, "ids")) {
      frame.push_back({.special_id = to_index(id, "ids"), .type_id = type_id});
    }
    if (frame.size() > kMostPieces) fail("its template has more than ", kMostPieces, " tokens");
  }
  std::ranges::sort(placed);
  if (placed != texts) fail("its \"", key, "\" template should have each text once");
  return frame;
}

/// From a member such as `"sep": ["[SEP]", 102]`.
int32_t framing_id(const Json& stage, std::string_view key) {
  const Json::array_t& pair = list_member(stage, key);
  if (pair.size() != 2) fail('"', key, "\" should be a token and its id");
  return to_index(pair[1], key);
}

void set_frames(const Json& post_processor, TokenizerImpl& impl) {
  const FramePiece first{.text = 0};
  const FramePiece second{.text = 1, .type_id = 1};
  impl.single_frame = {first};
  impl.pair_frame = {first, second};
  bool framed = false;
  for (const Json* stage : flatten(post_processor, "processors")) {
    const std::string type = text_member(*stage, "type");
    if (type == "ByteLevel") continue;  // It changes only offsets.
    if (std::exchange(framed, true)) refuse("second post-processor", type, "room for one that adds tokens");
    if (type == "TemplateProcessing") {
      impl.single_frame = to_frame(*stage, "single", "A");
      impl.pair_frame = to_frame(*stage, "pair", "AB");
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      const FramePiece cls{.special_id = framing_id(*stage, "cls")};
      const FramePiece sep{.special_id = framing_id(*stage, "sep")};
      impl.single_frame = {cls, first, sep};
      impl.pair_frame = type == "BertProcessing"
                            ? Frame{cls, first, sep, second, {.special_id = sep.special_id, .type_id = 1}}
                            : Frame{cls, first, sep, sep, {.text = 1}, sep};
    } else {
      refuse("post-processor", type, "TemplateProcessing, BertProcessing, RobertaProcessing and ByteLevel");
    }
  }
}

io::Side to_side(const Json& config, std::string_view key) {
  const std::string side = text_member(config, key, "right");
  if (side != "left" && side != "right") fail('"', key, R"(" should be "left" or "right", not ")", side, '"');
  return side == "left" ? io::Side::left : io::Side::right;
}

void apply_config(const Json& config, TokenizerImpl& impl) {
  for (const Role& role : kRoles) {
    const std::string token = text_member(config, role.key);
    if (!token.empty()) impl.special_ids.*role.id = impl.tokens.id_of(token);
  }
  // transformers writes 1e30 for no limit.
  if (const Json& length = member(config, "model_max_length"); length.is_number()) {
    const auto value = length.get<double>();
    if (value >= 1 && value <= kLargestId) impl.model_max_length = static_cast<int64_t>(value);
  }
  impl.truncation_side = to_side(config, "truncation_side");
  impl.padding_side = to_side(config, "padding_side");
  impl.closes_up_punctuation = std::holds_alternative<WordPiece>(impl.model) &&
                               flag_member(config, "clean_up_tokenization_spaces", false);
}

}  // namespace

TokenizerImpl build(Description description) {
  const Json& pipeline = description.pipeline;
  const Json& model = member(pipeline, "model");
  const bool is_bpe = type_of_model(model) == "BPE";
  if (description.tokens.of_model.size() == 0) fail("its vocabulary is empty");

  TokenizerImpl impl;
  for (const Json* stage : flatten(member(pipeline, "normalizer"), "normalizers")) {
    append_normalizer(*stage, impl.normalizer);
  }
  const std::vector<const Json*> splitters = flatten(member(pipeline, "pre_tokenizer"), "pretokenizers");
  for (const Json* stage : splitters) impl.pre_tokenizer.push_back(to_splitter(*stage));
  check_byte_level(splitters, is_bpe);
  if (is_bpe) {
    impl.model = to_byte_pairs(model, description);
  } else {
    impl.model = to_word_piece(model, description.tokens);
  }
  set_frames(member(pipeline, "post_processor"), impl);
  impl.decoder = to_decoder(member(pipeline, "decoder"));

  impl.tokens = std::move(description.tokens);
  for (const auto& [id, token] : impl.tokens.added) {
    check_token_length(token.content.size());
    if (token.normalized) {
      impl.added_in_normalized.add(normalize(token.content, impl.normalizer), token);
    } else {
      impl.added_in_original.add(token.content, token);
    }
  }
  apply_config(description.config, impl);
  impl.pipeline_json = pipeline.dump();
  impl.config_json = description.config.dump();
  return impl;
}

}  // namespace weft::detail::tokenizers
