#include <weft/io/detail/labels.h>
#include <weft/io/detail/table_parts.h>
#include <weft/io/detail/text_encoding.h>
#include <weft/io/labelled_text.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <utility>

namespace weft::io {
namespace {

using Column = std::optional<int64_t>;

// The first of each list wins over the rest.
constexpr std::array kTextNames{"text", "sentence", "review", "content", "comment", "message", "tweet"};
constexpr std::array kLabelNames{"label", "labels", "class", "category", "sentiment", "target", "gold_label"};
constexpr std::array<std::pair<const char*, const char*>, 7> kPairNames{{{"text", "text_pair"},
                                                                         {"text1", "text2"},
                                                                         {"text_a", "text_b"},
                                                                         {"sentence1", "sentence2"},
                                                                         {"question1", "question2"},
                                                                         {"question", "sentence"},
                                                                         {"premise", "hypothesis"}}};

TableOptions table_options(const LabelledTextOptions& options) {
  TableOptions table = options.table;
  std::vector<std::string>& names = table.likely_names;
  names.insert(names.end(), kTextNames.begin(), kTextNames.end());
  names.insert(names.end(), kLabelNames.begin(), kLabelNames.end());
  for (const auto& [first, second] : kPairNames) names.insert(names.end(), {first, second});
  for (const auto& chosen : {options.text_column, options.pair_column, options.label_column}) {
    if (chosen && !detail::number_in(*chosen)) names.push_back(*chosen);
  }
  table.likely_values.insert(table.likely_values.end(), options.classes.begin(), options.classes.end());
  return table;
}

/// What a column holds.
struct Profile {
  size_t different_cells = 0;
  size_t bytes = 0;
  bool is_numbers = true;
};

Profile profile_of(const Table& table, int64_t column) {
  Profile profile;
  std::set<std::string_view> cells;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const std::string& cell = table.at(row, column);
    cells.insert(cell);
    profile.bytes += cell.size();
    profile.is_numbers &= cell.empty() || detail::number_in(cell).has_value();
  }
  profile.different_cells = cells.size();
  return profile;
}

/// Finds the columns that the options leave open.
class Columns {
 public:
  Columns(const Table& table, const LabelledTextOptions& options, bool needs_label) : table_(table) {
    if (options.text_column) text = choose(*options.text_column);
    if (options.pair_column) pair = choose(*options.pair_column);
    if (options.label_column && needs_label) label = choose(*options.label_column);

    for (const auto& [first, second] : kPairNames) {
      if (text || pair || !free_column(first) || !free_column(second)) continue;
      text = free_column(first);
      pair = free_column(second);
    }
    if (!text) text = named_column(kTextNames, "text");
    if (!label && needs_label) label = named_column(kLabelNames, "label");
    if (!text || (!label && needs_label)) guess(needs_label);
  }

  Column text, pair, label;

 private:
  bool is_free(int64_t column) const { return column != text && column != pair && column != label; }

  int64_t choose(const std::string& name) const {
    const int64_t column = table_.column(name);
    if (!is_free(column)) fail(prefix(), "column ", column + 1, " is chosen twice; choose different ones");
    return column;
  }

  Column free_column(std::string_view name) const {
    const Column column = table_.find_column(name);
    return column && is_free(*column) ? column : std::nullopt;
  }

  Column named_column(std::span<const char* const> names, std::string_view role) const {
    if (const Column best = free_column(names.front())) return best;
    Column found;
    for (const char* name : names) {
      const Column column = free_column(name);
      if (column && found) fail_to_tell(role);
      if (column) found = column;
    }
    return found;
  }

  /// From what is left, when that leaves no doubt.
  void guess(bool needs_label) {
    std::vector<int64_t> left;
    for (int64_t column = 0; column < table_.columns(); ++column) {
      const bool is_empty = table_.names().empty() && profile_of(table_, column).bytes == 0;
      if (is_free(column) && !is_empty) left.push_back(column);
    }
    const bool lacks_label = needs_label && !label;
    const std::string_view lacking = text ? "label" : lacks_label ? "text and the label" : "text";
    const size_t wanted = (text ? 0 : 1) + (lacks_label ? 1 : 0);
    if (left.size() < wanted) {
      fail(prefix(), "it has too few columns for the ", lacking, ", only ", table_.describe_columns(),
           "; give each row a text and a label, with a tab, a comma or a semicolon between them");
    }
    if (!lacks_label)
      std::erase_if(left, [&](int64_t column) { return profile_of(table_, column).is_numbers; });
    if (left.size() != wanted) fail_to_tell(lacking);

    if (wanted == 2 && is_text_beside(left[1], left[0])) std::swap(left[0], left[1]);
    if (wanted == 2 && !is_text_beside(left[0], left[1])) fail_to_tell(lacking);
    if (!text) text = left.front();
    if (lacks_label) label = left.back();
    // Labels repeat. What does not is an identifier, or a second text.
    constexpr size_t kFewRows = 20;
    const auto rows = static_cast<size_t>(table_.rows());
    if (lacks_label && rows > kFewRows && profile_of(table_, *label).different_cells == rows)
      fail_to_tell("label");
  }

  /// Texts are no numbers. They are more varied than labels, and if equally varied, much longer.
  bool is_text_beside(int64_t text_column, int64_t label_column) const {
    const Profile texts = profile_of(table_, text_column);
    const Profile labels = profile_of(table_, label_column);
    if (texts.is_numbers || labels.is_numbers) return !texts.is_numbers;
    return texts.different_cells == labels.different_cells ? texts.bytes > 2 * labels.bytes
                                                           : texts.different_cells > labels.different_cells;
  }

  std::string prefix() const { return detail::prefix_of(table_.path()); }

  [[noreturn]] void fail_to_tell(std::string_view role) const {
    detail::fail_as_ambiguous(
        prefix(), "cannot tell which of the columns ", table_.describe_columns(), " holds the ", role,
        "; choose by name or position, or name them \"text\" and \"label\" in a header");
  }

  const Table& table_;
};

std::vector<std::string> texts_of(const Table& table, int64_t column) {
  std::vector<std::string> texts;
  for (int64_t row = 0; row < table.rows(); ++row) {
    texts.emplace_back(detail::trimmed(table.at(row, column)));
    if (texts.back().empty()) {
      fail(table.where(row), " has no text in column ",
           table.names().empty() ? std::to_string(column + 1) : detail::excerpt(table.names()[column]),
           "; give it one or remove it");
    }
  }
  return texts;
}

LabelledText text_of(const Table& table, const Columns& columns) {
  LabelledText text{.texts = texts_of(table, *columns.text), .notes = table.notes()};
  if (columns.pair) text.pairs = texts_of(table, *columns.pair);
  for (int64_t row = 0; row < table.rows(); ++row) text.lines.push_back(table.line(row));
  return text;
}

}  // namespace

LabelledText load_labelled_text(const FilePath& path, const LabelledTextOptions& options) {
  const Table table = load_table(path, table_options(options));
  const Columns columns(table, options, /*needs_label=*/true);
  LabelledText text = text_of(table, columns);
  text.classes = options.classes;
  detail::number_labels(table, *columns.label, text);
  return text;
}

LabelledText load_unlabelled_text(const FilePath& path, const LabelledTextOptions& options) {
  if (!detail::lower_case(path.string()).ends_with(".txt") || options.text_column) {
    const Table table = load_table(path, table_options(options));
    return text_of(table, Columns(table, options, /*needs_label=*/false));
  }
  const Table lines = load_table(path, {.header = false, .separator = '\t', .quoted = false});
  const bool has_pairs = lines.columns() == 2;
  const LabelledTextOptions pairs{.text_column = "1", .pair_column = "2"};
  return text_of(lines, Columns(lines, has_pairs ? pairs : options, /*needs_label=*/false));
}

}  // namespace weft::io
