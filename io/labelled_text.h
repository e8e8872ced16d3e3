#pragma once

#include <weft/io/table.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft::io {

/// A column is chosen as in `Table::column`. Those left unset are found by their usual names, such as "text",
/// "sentence1" and "label", or in a table of two columns by what they hold.
struct LabelledTextOptions {
  std::optional<std::string> text_column;
  /// The second text of each pair.
  std::optional<std::string> pair_column;
  std::optional<std::string> label_column;
  /// The labels in the order of their numbers, from the training file or the model. Any other label is then
  /// an error. Left empty, they are the file's own, sorted by value if all are numbers.
  std::vector<std::string> classes;
  /// How the file is cut into cells.
  TableOptions table;
};

/// `texts`, `lines`, and `pairs` and `labels` unless they are empty, have one element for each row.
struct LabelledText {
  std::vector<std::string> texts;
  /// The second text of each pair.
  std::vector<std::string> pairs;
  /// Indices into `classes`.
  std::vector<int32_t> labels;
  /// Where each row begins in the file.
  std::vector<int64_t> lines;
  /// The labels as the file spells them.
  std::vector<std::string> classes;
  /// What was assumed or looks odd. Show these to the user.
  std::vector<std::string> notes;
};

/// Reads texts and their labels from a file that `load_table` takes. **Pass the training file's `classes`**
/// when reading the others, which may lack some of them:
///
///     const io::LabelledText training = io::load_labelled_text("train.csv");
///     const io::LabelledText held_out = io::load_labelled_text("dev.csv", {.classes = training.classes});
///
/// A label is a word or a whole number, and 1.0 is 1. A row with no text or no label is an error, and so are
/// two labels that look like one, as "POS" and "pos" do.
LabelledText load_labelled_text(const FilePath& path, const LabelledTextOptions& options = {});

/// The same without labels, for texts to classify. A file whose name ends in .txt has a text on each line, or
/// a pair with a tab between them.
LabelledText load_unlabelled_text(const FilePath& path, const LabelledTextOptions& options = {});

}  // namespace weft::io
