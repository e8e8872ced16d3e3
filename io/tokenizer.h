#pragma once

#include <weft/core/tensor.h>
#include <weft/io/file_path.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// WordPiece and byte-level BPE, from Hugging Face's files. Link `weft::tokenizers` to use these.
namespace weft::detail {
struct TokenizerImpl;
}  // namespace weft::detail

namespace weft::io {

class ModelFiles;

/// An end of a sequence.
enum class Side : uint8_t { left, right };

/// Which text of a pair is cut to fit.
enum class Truncation : uint8_t { longest_first, only_first, only_second };

struct EncodeOptions {
  /// Frames the text as the model expects, such as `[CLS] text [SEP]`.
  bool add_special_tokens = true;
  /// Cuts the text so that the result, special tokens included, has at most this many ids. Without it nothing
  /// is cut, whatever tokenizer.json has stored.
  std::optional<int64_t> max_length;
  /// Which text of a pair `max_length` cuts.
  Truncation truncation = Truncation::longest_first;
  /// The end that is cut. By default the one that the tokenizer's files name, or else the right.
  std::optional<Side> truncation_side;
  /// Treats a special token that is spelled out in the text, such as "<|endoftext|>", as ordinary text.
  bool split_special_tokens = false;
};

struct PadOptions {
  /// The length of every row; a longer sequence is an error. By default, that of the longest.
  std::optional<int64_t> length;
  /// Rounds the length up, so that a compiled step meets fewer shapes.
  int64_t multiple_of = 1;
  /// By default the end that the tokenizer's files name, or else the right.
  std::optional<Side> side;
  /// By default the padding token. GPT-2 has none: give it `special_ids().eos`.
  std::optional<int32_t> id;
};

struct DecodeOptions {
  /// Leaves out tokens such as `[CLS]` and padding.
  bool skip_special_tokens = false;
};

/// One text, or one pair of texts.
struct Encoding {
  std::vector<int32_t> ids;
  /// For each id, the segment that it belongs to. For BERT, 0 is the first text and 1 the second.
  std::vector<int32_t> type_ids;

  bool operator==(const Encoding&) const = default;
};

/// Encodings padded to one length, on the default device.
struct TokenBatch {
  /// i32[batch, length]
  Tensor ids;
  /// i32[batch, length]; 0 at padding.
  Tensor type_ids;
  /// bool[batch, length]; false at padding.
  Tensor mask;
};

/// The ids of the tokens that have a role. A tokenizer need not fill every role.
struct SpecialIds {
  std::optional<int32_t> bos, eos, unk, sep, pad, cls, mask;
};

/// Turns text into token ids and back, as transformers' `AutoTokenizer` does.
///
/// It is immutable: copying one copies a handle, and any number of threads may use it at once. Text is UTF-8,
/// and bytes that are not are read as U+FFFD.
class Tokenizer {
 public:
  /// From a model's name on the hub, such as "openai-community/gpt2", or from a folder. It reads
  /// tokenizer.json, or else vocab.txt, or vocab.json and merges.txt, and the settings beside them.
  static Tokenizer from_pretrained(const FilePath& name_or_folder);
  /// From a model that has been looked up already.
  static Tokenizer from_pretrained(const ModelFiles& files);
  /// From a tokenizer.json alone.
  static Tokenizer from_file(const FilePath& path);

  /// Writes tokenizer.json and tokenizer_config.json into `folder`, which is created if need be.
  /// `from_pretrained` and transformers both load the result.
  void save_pretrained(const FilePath& folder) const;

  /// The ids of one text.
  Encoding encode(std::string_view text, const EncodeOptions& options = {}) const;
  /// Two texts as one sequence, such as `[CLS] first [SEP] second [SEP]`.
  Encoding encode_pair(std::string_view first, std::string_view second,
                       const EncodeOptions& options = {}) const;
  /// Encodes each text, and pads them.
  TokenBatch encode_batch(const std::vector<std::string>& texts, const EncodeOptions& options = {},
                          const PadOptions& padding = {}) const;
  /// A batch of texts or pairs that were encoded earlier.
  TokenBatch pad(std::span<const Encoding> encodings, const PadOptions& options = {}) const;

  /// Always valid UTF-8. An id that names no token is an `IndexError`.
  std::string decode(std::span<const int32_t> ids, const DecodeOptions& options = {}) const;
  /// `ids` holds integers, and has one axis.
  std::string decode(const Tensor& ids, const DecodeOptions& options = {}) const;

  /// The id of a token as the vocabulary spells it: "##ing", "Ġthe", "<|endoftext|>".
  std::optional<int32_t> token_to_id(std::string_view token) const;
  /// The vocabulary's spelling of `id`. An id that names no token is an `IndexError`.
  const std::string& id_to_token(int32_t id) const;
  /// One more than the largest id, added tokens included.
  int64_t vocab_size() const;
  const SpecialIds& special_ids() const;
  /// The longest sequence that the model takes, if tokenizer_config.json says. Nothing is cut to it unasked.
  std::optional<int64_t> model_max_length() const;

 private:
  friend class StreamDecoder;

  explicit Tokenizer(std::shared_ptr<const detail::TokenizerImpl> impl);

  std::shared_ptr<const detail::TokenizerImpl> impl_;
};

/// Decodes ids one at a time, as they are generated. A character whose bytes span several tokens is held back
/// until it is whole, so every piece is valid UTF-8.
///
///     io::StreamDecoder decoder(tokenizer);
///     for (int32_t id : ids) std::cout << decoder.push(id) << std::flush;
///     std::cout << decoder.finish();
class StreamDecoder {
 public:
  explicit StreamDecoder(Tokenizer tokenizer, const DecodeOptions& options = {});

  /// The text that `id` completes, which may be none.
  std::string push(int32_t id);
  /// U+FFFD if the ids ended inside a character, and otherwise nothing. The next `push` begins a new text.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  DecodeOptions options_;
  std::string held_;
  bool at_start_ = true;
};

}  // namespace weft::io
