#include <weft/core/error.h>
#include <weft/io/tokenizer.h>
#include <weft/io/tokenizers/tokenizer_impl.h>
#include <weft/io/tokenizers/unicode.h>

#include <utility>

namespace weft::io {
namespace {

using namespace detail::tokenizers;

/// The ids of `text` alone, before it is cut or framed.
std::vector<int32_t> ids_of(const detail::TokenizerImpl& impl, std::string_view text,
                            const EncodeOptions& options) {
  std::vector<int32_t> ids;
  const auto encode_normalized = [&](std::string_view stretch) {
    for (const std::string& word : split_into_words(stretch, impl.pre_tokenizer)) {
      std::visit([&](const auto& model) { model.encode(word, impl.tokens.of_model, ids); }, impl.model);
    }
  };
  const auto encode_original = [&](std::string_view stretch) {
    impl.added_in_normalized.split(normalize(std::string(stretch), impl.normalizer),
                                   options.split_special_tokens, ids, encode_normalized);
  };
  impl.added_in_original.split(repair_utf8(text), options.split_special_tokens, ids, encode_original);
  return ids;
}

[[noreturn]] void fail_on_id(int64_t id, int64_t vocab_size) {
  throw IndexError(detail::concat("Tokenizer: no token has the id ", id, "; this tokenizer's ids are below ",
                                  vocab_size, " and not negative"));
}

}  // namespace

Tokenizer::Tokenizer(std::shared_ptr<const detail::TokenizerImpl> impl) : impl_(std::move(impl)) {}

Encoding Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  return fill_frame(impl_->single_frame, {ids_of(*impl_, text, options)}, options, impl_->truncation_side);
}

Encoding Tokenizer::encode_pair(std::string_view first, std::string_view second,
                                const EncodeOptions& options) const {
  return fill_frame(impl_->pair_frame, {ids_of(*impl_, first, options), ids_of(*impl_, second, options)},
                    options, impl_->truncation_side);
}

TokenBatch Tokenizer::encode_batch(const std::vector<std::string>& texts, const EncodeOptions& options,
                                   const PadOptions& padding) const {
  std::vector<Encoding> encodings;
  encodings.reserve(texts.size());
  for (const std::string& text : texts) encodings.push_back(encode(text, options));
  return pad(encodings, padding);
}

std::string Tokenizer::decode(std::span<const int32_t> ids, const DecodeOptions& options) const {
  StreamDecoder decoder(*this, options);
  std::string text;
  for (const int32_t id : ids) text += decoder.push(id);
  text += decoder.finish();
  if (impl_->closes_up_punctuation) close_up_punctuation(text);
  return text;
}

std::string Tokenizer::decode(const Tensor& ids, const DecodeOptions& options) const {
  if (ids.rank() != 1 || !is_integer(ids.dtype())) {
    fail("Tokenizer: decode takes integers with one axis, not ", ids.dtype(), ids.shape(),
         "; decode a batch row by row");
  }
  std::vector<int32_t> narrow;
  for (const int64_t id : ids.to_vector<int64_t>()) {
    if (!std::in_range<int32_t>(id)) fail_on_id(id, vocab_size());
    narrow.push_back(static_cast<int32_t>(id));
  }
  return decode(narrow, options);
}

std::optional<int32_t> Tokenizer::token_to_id(std::string_view token) const {
  return impl_->tokens.id_of(token);
}

const std::string& Tokenizer::id_to_token(int32_t id) const {
  if (const std::string* token = impl_->tokens.of_model.token_of(id)) return *token;
  if (const std::string* token = impl_->tokens.beyond_model.token_of(id)) return *token;
  fail_on_id(id, vocab_size());
}

int64_t Tokenizer::vocab_size() const { return impl_->tokens.size(); }

const SpecialIds& Tokenizer::special_ids() const { return impl_->special_ids; }

std::optional<int64_t> Tokenizer::model_max_length() const { return impl_->model_max_length; }

StreamDecoder::StreamDecoder(Tokenizer tokenizer, const DecodeOptions& options)
    : tokenizer_(std::move(tokenizer)), options_(options) {}

std::string StreamDecoder::push(int32_t id) {
  const detail::TokenizerImpl& impl = *tokenizer_.impl_;
  std::string token = tokenizer_.id_to_token(id);
  if (const auto added = impl.tokens.added.find(id); added != impl.tokens.added.end()) {
    if (added->second.special && options_.skip_special_tokens) return {};
    if (added->second.normalized) token = normalize(std::move(token), impl.normalizer);
  }

  // An added token is plain text, even where it looks like the byte alphabet, as "café" does.
  const bool verbatim = impl.decoder.kind == Decoder::Kind::byte_level && id >= impl.tokens.of_model.size();
  held_ += verbatim ? token : impl.decoder.bytes_of(token, at_start_);
  at_start_ = false;

  const size_t ready = held_.size() - unfinished_bytes(held_);
  std::string text = repair_utf8(std::string_view(held_).substr(0, ready));
  held_.erase(0, ready);
  return text;
}

std::string StreamDecoder::finish() {
  at_start_ = true;
  return repair_utf8(std::exchange(held_, {}));
}

}  // namespace weft::io
