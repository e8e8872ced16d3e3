#pragma once

#include <weft/io/labelled_text.h>
#include <weft/io/loader.h>
#include <weft/io/tokenizer.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/command_line.h"

namespace support {

/// The flags that say how files of text are read.
struct TextFormat {
  std::optional<std::string> text_column, pair_column, label_column;
  std::string header = "auto";
  std::string quoted = "auto";
  std::optional<int64_t> max_length;
};

void add_text_flags(CommandLine& flags, TextFormat& format);

/// Texts, and the file that they came from, if they did.
struct Texts : weft::io::LabelledText {
  std::optional<std::string> file;
};

// The readers print what they assumed, and name the flags that settle an ambiguity.

/// Requires two classes or more.
Texts read_training(const std::string& file, const TextFormat& format);
Texts read_held_out(const std::string& file, const TextFormat& format,
                    const std::vector<std::string>& classes);
/// `text` and its `pair`, which may be empty. If `text` ends as a table's name does, or names an existing
/// file, the texts in that file.
Texts read_questions(const std::string& text, const std::string& pair, const TextFormat& format,
                     const std::vector<std::string>& classes);

/// Throws if only one of them has pairs.
void require_alike(const Texts& training, const Texts& other);

/// Such as `3 texts: 1 labelled "neg", 2 labelled "pos"`.
std::string describe(const Texts& texts);

struct TextBatch {
  weft::Tensor ids, type_ids, mask;  // [batch, length]; the mask is false at padding
  weft::Tensor labels;               // i32[batch]; 0 if the texts have none
  weft::Tensor rows;                 // i64[batch]: which texts these are
};

/// A dataset of texts as token ids.
class TokenizedTexts {
 public:
  /// Cuts what is longer than --max-length or the model's `positions`, and says so on standard error.
  TokenizedTexts(const Texts& texts, const weft::io::Tokenizer& tokenizer, const TextFormat& format,
                 int64_t positions);

  int64_t size() const { return std::ssize(encodings_); }
  TextBatch operator[](int64_t row) const;

  /// Batches of texts of similar length, each padded to its own longest.
  weft::io::Loader<TextBatch> batches(weft::io::LoaderOptions options) const;

 private:
  std::vector<weft::io::Encoding> encodings_;
  std::vector<int32_t> labels_;
};

}  // namespace support
