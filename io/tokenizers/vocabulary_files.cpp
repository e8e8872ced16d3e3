#include <weft/core/error.h>
#include <weft/io/detail/naming_file.h>
#include <weft/io/hub.h>
#include <weft/io/tokenizers/description.h>

#include <algorithm>
#include <utility>

// Vocabulary files hold tokens alone. The stages around them are those of a class in transformers, and are
// written here as tokenizer.json would have them.
namespace weft::detail::tokenizers {
namespace {

enum class Family : uint8_t { bert, gpt2, whisper };

struct KnownClass {
  std::string_view name;
  /// In config.json.
  std::string_view model_type;
  Family family;
};

constexpr std::array<KnownClass, 5> kKnownClasses{{
    {"BertTokenizer", "bert", Family::bert},
    {"DistilBertTokenizer", "distilbert", Family::bert},
    {"ElectraTokenizer", "electra", Family::bert},
    {"GPT2Tokenizer", "gpt2", Family::gpt2},
    {"WhisperTokenizer", "whisper", Family::whisper},
}};

const KnownClass& class_of(const io::ModelFiles& files, const Json& config) {
  std::string name = text_member(config, "tokenizer_class");
  if (const auto path = name.empty() ? files.find("config.json") : std::nullopt) {
    const Json model = read_json_object(*path);
    name = text_member(model, "tokenizer_class", text_member(model, "model_type"));
  }
  if (name.empty()) name = files.find("vocab.txt") ? "bert" : "gpt2";
  for (const KnownClass& known : kKnownClasses) {
    if (name == known.name || name == concat(known.name, "Fast") || name == known.model_type) return known;
  }
  fail("it has no tokenizer.json, and vocabulary files are read only for BERT, GPT-2 and Whisper, not for \"",
       name, "\"; if it is WordPiece or byte-level BPE, save it again with transformers, which writes one");
}

[[noreturn]] void fail_on_missing_files(const io::ModelFiles& files, const Json& config) {
  std::string cause;
  try {
    files.path(
        "tokenizer.json");  // Only this tells a hub that is out of reach from a file that is not there.
  } catch (const io::HubUnavailable&) {
    throw;
  } catch (const Error& error) {
    cause = error.what();
  }
  class_of(files, config);  // Another kind, such as SentencePiece, has other files: it is refused by name.
  fail("it needs tokenizer.json, or vocab.txt, or vocab.json and merges.txt: ", cause);
}

/// Without white space at their ends, or blank lines at the end of the file.
std::vector<std::string> read_lines(const std::string& path) {
  const std::string text = read_text_file(path);
  std::vector<std::string> lines;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = std::min(text.find('\n', begin), text.size());
    std::string& line = lines.emplace_back(text, begin, end - begin);
    line.erase(line.find_last_not_of(" \t") + 1);
    begin = end + 1;
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

std::vector<Merge> read_merges(const std::string& path) {
  const std::vector<std::string> lines = read_lines(path);
  return naming_file("cannot read", path, [&] {
    // Even a tokenizer with no merges writes a "#version" line.
    if (lines.empty()) fail("it is empty; copy it from the model again");
    std::vector<Merge> merges;
    for (const std::string& line : lines) {
      if (!line.empty() && !line.starts_with("#version")) merges.push_back(parse_merge(line));
    }
    return merges;
  });
}

/// A special token, or the text "$A" or "$B".
struct Piece {
  std::string name;
  int type_id = 0;
};

Json template_processing(const Tokens& tokens, const std::vector<Piece>& single,
                         const std::vector<Piece>& pair) {
  Json stage{{"type", "TemplateProcessing"}, {"special_tokens", Json::object()}};
  const auto write = [&](std::string_view key, const std::vector<Piece>& pieces) {
    for (const auto& [name, type_id] : pieces) {
      const bool is_text = name == "$A" || name == "$B";
      Json& piece = stage[key].emplace_back()[is_text ? "Sequence" : "SpecialToken"];
      piece["id"] = is_text ? name.substr(1) : name;
      piece["type_id"] = type_id;
      if (is_text) continue;
      const std::optional<int32_t> id = tokens.id_of(name);
      if (!id) fail("it lacks the special token \"", name, "\"; copy all of the tokenizer's files");
      Json& special = stage["special_tokens"][name];
      special["id"] = name;
      special["ids"] = Json::array({*id});
      special["tokens"] = Json::array({name});
    }
  };
  write("single", single);
  write("pair", pair);
  return stage;
}

void supply_defaults(Json& config, std::string_view defaults) {
  Json merged = Json::parse(defaults);
  merged.update(config);
  config = std::move(merged);
}

void describe_bert(const io::ModelFiles& files, Description& description) {
  auto& [pipeline, config, tokens, merges] = description;
  int32_t id = 0;
  for (std::string& token : read_lines(files.path("vocab.txt"))) tokens.of_model.add(std::move(token), id++);
  supply_defaults(config, R"({"unk_token": "[UNK]", "sep_token": "[SEP]", "pad_token": "[PAD]",
                              "cls_token": "[CLS]", "mask_token": "[MASK]"})");
  pipeline = Json::parse(R"({
    "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                   "strip_accents": null, "lowercase": true},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100},
    "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true}})");
  settle_added_tokens(description);

  pipeline["model"]["unk_token"] = text_member(config, "unk_token");
  const std::string cls = text_member(config, "cls_token");
  const std::string sep = text_member(config, "sep_token");
  pipeline["post_processor"] =
      template_processing(tokens, {{cls}, {"$A"}, {sep}}, {{cls}, {"$A"}, {sep}, {"$B", 1}, {sep, 1}});
}

Json gpt2_frames(const Json& config, const Tokens& tokens) {
  std::vector<Piece> single{{"$A"}};
  if (flag_member(config, "add_bos_token", false)) {
    single.insert(single.begin(), {text_member(config, "bos_token")});
  }
  if (flag_member(config, "add_eos_token", false)) single.push_back({text_member(config, "eos_token")});
  std::vector<Piece> pair = single;
  for (const Piece& piece : single) pair.push_back({piece.name == "$A" ? "$B" : piece.name, 1});
  return template_processing(tokens, single, pair);
}

Json whisper_frames(const Json& config, const Tokens& tokens) {
  for (const std::string_view key : {"language", "task"}) {
    if (member(config, key).is_null()) continue;
    fail("the setting \"", key,
         "\" needs a tokenizer.json; save it again with transformers, which writes one");
  }
  std::vector<Piece> single{{"<|startoftranscript|>"}};
  if (!flag_member(config, "predict_timestamps", false)) single.push_back({"<|notimestamps|>"});
  single.push_back({"$A"});
  std::vector<Piece> pair = single;
  const std::string eos = text_member(config, "eos_token");
  single.push_back({eos});
  pair.insert(pair.end(), {{"$B", 1}, {eos, 1}});
  return template_processing(tokens, single, pair);
}

void describe_byte_level(const io::ModelFiles& files, Family family, Description& description) {
  auto& [pipeline, config, tokens, merges] = description;
  tokens.of_model = read_vocab_json(files.path("vocab.json"));
  merges = read_merges(files.path("merges.txt"));
  supply_defaults(
      config,
      R"({"bos_token": "<|endoftext|>", "eos_token": "<|endoftext|>", "unk_token": "<|endoftext|>"})");
  pipeline = Json::parse(R"({
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true},
    "model": {"type": "BPE"},
    "decoder": {"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true}})");
  settle_added_tokens(description);
  pipeline["post_processor"] =
      family == Family::whisper ? whisper_frames(config, tokens) : gpt2_frames(config, tokens);
}

}  // namespace

Description read_vocabulary_files(const io::ModelFiles& files, Json config) {
  if (!files.find("vocab.txt") && !files.find("vocab.json")) fail_on_missing_files(files, config);
  const KnownClass& known = class_of(files, config);
  Description description;
  description.config = std::move(config);
  description.config["tokenizer_class"] = known.name;
  if (known.family == Family::bert) {
    describe_bert(files, description);
  } else {
    describe_byte_level(files, known.family, description);
  }
  return description;
}

}  // namespace weft::detail::tokenizers
