#include <weft/io/detail/text_encoding.h>
#include <weft/models/whisper/prompt.h>

namespace weft::detail {

std::string language_code(std::string_view token) {
  const bool is_enclosed = token.size() > 4 && token.starts_with("<|") && token.ends_with("|>");
  return std::string(is_enclosed ? token.substr(2, token.size() - 4) : token);
}

std::optional<int64_t> language_token(const models::WhisperGenerationConfig& generation,
                                      std::string_view language) {
  const auto found = generation.lang_to_id.find(concat("<|", lower_case(language_code(language)), "|>"));
  return found == generation.lang_to_id.end() ? std::nullopt : std::optional(found->second);
}

void check_special_tokens(const models::Whisper& model) {
  const auto complain = [](const auto&... cause) {
    fail("Whisper: ", cause...,
         "; give the model the generation_config.json of the Whisper that it came from");
  };
  const auto check = [&](std::string_view name, int64_t token) {
    const int64_t count = model.decoder.tokens.count();
    if (token < 0 || token >= count) complain(name, " is ", token, ", but the tokens are 0 to ", count - 1);
  };
  const models::WhisperGenerationConfig& generation = *model.generation_config;
  if (!generation.no_timestamps_token_id) complain("the special tokens that begin a transcript are unknown");
  check("no_timestamps_token_id", generation.no_timestamps_token_id.value());
  check("decoder_start_token_id", model.config->decoder_start_token_id);
  check("eos_token_id", model.config->eos_token_id);
  for (const auto& [name, token] : generation.lang_to_id) check(excerpt(name), token);
  for (const auto& [name, token] : generation.task_to_id) check(excerpt(name), token);
}

}  // namespace weft::detail

std::vector<int32_t> weft::models::Whisper::prompt(std::string_view language, std::string_view task) const {
  detail::check_special_tokens(*this);
  const WhisperGenerationConfig& generation = *generation_config;
  std::vector<int64_t> tokens{config->decoder_start_token_id};
  if (generation.lang_to_id.empty()) {
    if (detail::lower_case(detail::language_code(language)) != "en" || task != "transcribe") {
      fail("Whisper: this model can only transcribe English, so it cannot ", task, " ",
           detail::excerpt(language), "; choose a multilingual one, such as openai/whisper-tiny");
    }
  } else {
    const std::optional<int64_t> spoken = detail::language_token(generation, language);
    if (!spoken) {
      std::vector<std::string> codes;
      codes.reserve(generation.lang_to_id.size());
      for (const auto& [name, token] : generation.lang_to_id) codes.push_back(detail::language_code(name));
      fail("Whisper: there is no language ", detail::excerpt(language), "; give one of the codes ",
           detail::printable(detail::join(codes)));
    }
    const auto asked = generation.task_to_id.find(std::string(task));
    if (asked == generation.task_to_id.end()) {
      fail("Whisper: there is no task ", detail::excerpt(task), R"(; choose "transcribe" or "translate")");
    }
    tokens.insert(tokens.end(), {*spoken, asked->second});
  }
  tokens.push_back(generation.no_timestamps_token_id.value());
  return {tokens.begin(), tokens.end()};
}
