#pragma once

#include <weft/models/whisper.h>

#include <optional>
#include <string>
#include <string_view>

namespace weft::detail {

/// "de" for "<|de|>". Anything that is not so enclosed stays as it is.
std::string language_code(std::string_view token);

/// The token for `language`, which is a code with or without its "<|" and "|>", if the model has one.
std::optional<int64_t> language_token(const models::WhisperGenerationConfig& generation,
                                      std::string_view language);

/// Throws unless the generation config says what a prompt needs, and every token in it is one of the model's.
void check_special_tokens(const models::Whisper& model);

}  // namespace weft::detail
