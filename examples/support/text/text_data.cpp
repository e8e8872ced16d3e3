#include "support/text/text_data.h"

#include <weft/core/ops.h>
#include <weft/io/detail/text_encoding.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <format>
#include <iostream>
#include <system_error>

namespace support {
namespace {

using namespace weft;

std::optional<bool> answer_of(const std::string& flag) {
  return flag == "auto" ? std::nullopt : std::optional(flag == "yes");
}

Texts read_with(decltype(io::load_labelled_text)& read, const std::string& file, const TextFormat& format,
                std::vector<std::string> classes) {
  try {
    Texts texts{
        read(file, {.text_column = format.text_column,
                    .pair_column = format.pair_column,
                    .label_column = format.label_column,
                    .classes = std::move(classes),
                    .table = {.header = answer_of(format.header), .quoted = answer_of(format.quoted)}}),
        file};
    for (const std::string& note : texts.notes) std::cerr << "note: " << note << '\n';
    return texts;
  } catch (const io::AmbiguousTable& error) {
    fail(error.what(), " (see --text-column, --pair-column, --label-column, --header and --quoted)");
  }
}

io::Encoding encode(const Texts& texts, size_t row, const io::Tokenizer& tokenizer,
                    const io::EncodeOptions& options = {}) {
  return texts.pairs.empty() ? tokenizer.encode(texts.texts[row], options)
                             : tokenizer.encode_pair(texts.texts[row], texts.pairs[row], options);
}

/// A word such as "run" stays a text even where a file has that name.
bool names_a_file(const std::string& text) {
  const std::string extension = detail::lower_case(std::filesystem::path(text).extension().string());
  const auto is_extension = [&](const char* usual) { return extension == usual; };
  std::error_code ignored;
  return std::ranges::any_of(std::array{".txt", ".csv", ".tsv", ".jsonl"}, is_extension) ||
         (!extension.empty() && std::filesystem::is_regular_file(text, ignored));
}

}  // namespace

void add_text_flags(CommandLine& flags, TextFormat& format) {
  const std::vector<std::string> answers{"auto", "yes", "no"};
  flags.path("--text-column", "NAME", format.text_column, "The texts' column, by name or position from 1");
  flags.path("--pair-column", "NAME", format.pair_column, "The column of each pair's second text");
  flags.path("--label-column", "NAME", format.label_column, "The labels' column");
  flags.one_of("--header", format.header, answers, "Whether the files have a row of column names");
  flags.one_of("--quoted", format.quoted, answers, "Whether quotes enclose cells, or are part of the text");
  flags.integer("--max-length", format.max_length,
                "Cut texts to this many tokens (default: the model's limit)", {.low = 5});
}

Texts read_training(const std::string& file, const TextFormat& format) {
  Texts texts = read_with(io::load_labelled_text, file, format, {});
  if (texts.classes.size() < 2) {
    fail("every row of '", file, "' has the label ", detail::excerpt(texts.classes.front()),
         "; give texts of two classes or more, or choose another --label-column");
  }
  return texts;
}

Texts read_held_out(const std::string& file, const TextFormat& format,
                    const std::vector<std::string>& classes) {
  return read_with(io::load_labelled_text, file, format, classes);
}

Texts read_questions(const std::string& text, const std::string& pair, const TextFormat& format,
                     const std::vector<std::string>& classes) {
  const bool is_file = names_a_file(text);
  if (is_file && !pair.empty())
    fail("--pair goes with one text, but '", text, "' is a file; put the pairs in it");

  Texts texts =
      is_file ? read_with(io::load_unlabelled_text, text, format, classes) : Texts{{.texts = {text}}};
  if (!pair.empty()) texts.pairs = {pair};
  texts.classes = classes;
  return texts;
}

void require_alike(const Texts& training, const Texts& other) {
  if (training.pairs.empty() == other.pairs.empty()) return;
  const auto holding = [](const Texts& texts) {
    return std::format("{} has {}", texts.file ? '\'' + *texts.file + '\'' : "--predict",
                       texts.pairs.empty() ? "single texts" : "pairs");
  };
  fail(holding(training), ", but ", holding(other), "; give both the same columns");
}

std::string describe(const Texts& texts) {
  constexpr int32_t kMostListed = 12;
  std::vector<std::string> counts;
  for (int32_t label = 0; label < std::min<int64_t>(std::ssize(texts.classes), kMostListed); ++label) {
    counts.push_back(std::format("{} labelled {}", std::ranges::count(texts.labels, label),
                                 detail::excerpt(texts.classes[label])));
  }
  if (texts.classes.size() > kMostListed) {
    counts.push_back(std::format("and {} more classes", texts.classes.size() - kMostListed));
  }
  return std::format("{} {}: {}", texts.texts.size(), texts.pairs.empty() ? "texts" : "pairs",
                     detail::join(counts));
}

TokenizedTexts::TokenizedTexts(const Texts& texts, const io::Tokenizer& tokenizer, const TextFormat& format,
                               int64_t positions)
    : labels_(texts.labels) {
  const int64_t limit = format.max_length.value_or(positions);
  if (limit > positions) {
    fail("--max-length is ", limit, ", but the model has ", positions, " positions; give that or less");
  }
  std::vector<size_t> cut_rows;
  size_t longest = 0;
  for (size_t row = 0; row < texts.texts.size(); ++row) {
    encodings_.push_back(encode(texts, row, tokenizer));
    longest = std::max(longest, encodings_.back().ids.size());
    if (std::ssize(encodings_.back().ids) <= limit) continue;
    encodings_.back() = encode(texts, row, tokenizer, {.max_length = limit});
    cut_rows.push_back(row);
  }
  if (cut_rows.empty()) return;

  const std::string which =
      texts.file ? std::format("{} of the {} texts in '{}' (first on line {})", cut_rows.size(), size(),
                               detail::printable(*texts.file), texts.lines[cut_rows.front()])
                 : "the text";
  std::cerr << std::format("note: cut {} from up to {} tokens to {}, {}\n", which, longest, limit,
                           limit < positions ? "as --max-length says"
                                             : "the model's positions; split long texts to use all of them");
}

TextBatch TokenizedTexts::operator[](int64_t row) const {
  const auto& [ids, type_ids] = encodings_[row];
  const Shape shape{std::ssize(ids)};
  return {.ids = tensor<int32_t>(ids, shape),
          .type_ids = tensor<int32_t>(type_ids, shape),
          .mask = ones(shape, DType::bool_),
          .labels = tensor<int32_t>({labels_.empty() ? 0 : labels_[row]}, {}),
          .rows = tensor<int64_t>({row}, {})};
}

io::Loader<TextBatch> TokenizedTexts::batches(io::LoaderOptions options) const {
  options.padding = {{"ids"}, {"type_ids"}, {"mask"}};
  options.buckets.bounds = {16, 24, 32, 48, 64, 96, 128, 192, 256, 384};
  for (const io::Encoding& encoding : encodings_) options.buckets.lengths.push_back(std::ssize(encoding.ids));
  return io::Loader(*this, options);
}

}  // namespace support
