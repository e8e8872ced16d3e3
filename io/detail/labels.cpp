#include <weft/io/detail/labels.h>
#include <weft/io/detail/table_parts.h>
#include <weft/io/detail/text_encoding.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>

namespace weft::detail {
namespace {

/// Joins a letter and the accent after it, as macOS stores them, where Latin-1 has the accented letter.
std::string with_accents_joined(std::string text) {
  struct Accent {
    std::string_view mark, letters, accented;  // an accented letter takes two bytes
  };
  constexpr std::array<Accent, 7> kAccents{{{"\u0300", "AEIOUaeiou", "ÀÈÌÒÙàèìòù"},
                                            {"\u0301", "AEIOUYaeiouy", "ÁÉÍÓÚÝáéíóúý"},
                                            {"\u0302", "AEIOUaeiou", "ÂÊÎÔÛâêîôû"},
                                            {"\u0303", "ANOano", "ÃÑÕãñõ"},
                                            {"\u0308", "AEIOUaeiouy", "ÄËÏÖÜäëïöüÿ"},
                                            {"\u030A", "Aa", "Åå"},
                                            {"\u0327", "Cc", "Çç"}}};
  for (const auto& [mark, letters, accented] : kAccents) {
    if (text.find(mark) == std::string::npos) continue;
    std::string joined;
    for (const char byte : text) {
      joined += byte;
      if (joined.size() <= mark.size() || !joined.ends_with(mark)) continue;
      const size_t start = joined.size() - mark.size() - 1;
      const size_t letter = letters.find(joined[start]);
      if (letter != std::string_view::npos)
        joined.replace(start, 1 + mark.size(), accented.substr(2 * letter, 2));
    }
    text = std::move(joined);
  }
  return text;
}

bool is_whole(double number) { return number == std::trunc(number) && std::abs(number) < 1e15; }

/// One spelling for what is certainly one label. A code such as "007" keeps its zeros.
std::string spelling_of(std::string_view cell) {
  const std::string_view label = trimmed(cell);
  const std::optional<double> number = number_in(label);
  if (number && is_whole(*number) && label.find_first_not_of("0123456789") != std::string_view::npos) {
    return std::to_string(static_cast<int64_t>(*number));
  }
  return with_accents_joined(std::string(label));
}

/// Equal for labels that are probably one: they differ in letter case, a final point or leading zeros.
std::string likeness_of(std::string_view label) {
  if (const std::optional<double> number = number_in(label)) return shortest_text(*number);
  if (label.size() > 1 && label.ends_with('.')) label.remove_suffix(1);
  return lower_case(label);
}

std::string list_of(std::span<const std::string> classes) {
  constexpr size_t kMostListed = 10;
  std::vector<std::string> listed;
  for (const std::string& name : classes.first(std::min(classes.size(), kMostListed))) {
    listed.push_back(excerpt(name));
  }
  return concat(join(listed), classes.size() > kMostListed ? ", ..." : "");
}

/// Among words, "NA" or "None" may be a class. Among numbers, it is how R or Python writes a gap.
void check_gaps_in_numbers(const std::vector<std::string>& labels, const io::Table& table) {
  const auto is_gap = [](const std::string& label) {
    const std::string word = lower_case(label);
    return word == "na" || word == "n/a" || word == "<na>" || word == "none";
  };
  const auto is_number_or_gap = [&](const std::string& label) { return number_in(label) || is_gap(label); };
  const auto gap = std::ranges::find_if(labels, is_gap);
  if (gap == labels.end() || !std::ranges::all_of(labels, is_number_or_gap)) return;
  fail(table.where(gap - labels.begin()), " has no label, only ", excerpt(*gap),
       "; give it one or remove it");
}

void check_label(const std::string& label, const io::Table& table, int64_t row) {
  constexpr std::array<std::string_view, 5> kMissing{"", "nan", "#n/a", "null", "[]"};
  if (std::ranges::find(kMissing, lower_case(label)) != kMissing.end()) {
    fail(table.where(row), " has no label", label.empty() ? "" : ", only " + excerpt(label),
         "; give it one or remove it");
  }
  if (const std::optional<double> number = number_in(label); number && !is_whole(*number)) {
    fail(table.where(row), " has the label ", excerpt(label),
         ", which is a score and no class; use words or whole numbers, or choose another label column");
  }
  if (label.starts_with('[') && label.ends_with(']') && label.find(',') != std::string::npos) {
    fail(table.where(row), " has a list of labels, ", excerpt(label), "; give each row one");
  }
}

/// The different `labels`, in order.
std::vector<std::string> find_classes(const std::vector<std::string>& labels, const io::Table& table,
                                      std::vector<std::string>& notes) {
  struct Uses {
    int64_t first_row = 0;
    int64_t count = 0;
  };
  std::map<std::string, Uses> uses;  // by likeness
  for (int64_t row = 0; row < std::ssize(labels); ++row) {
    auto& [first_row, count] = uses.emplace(likeness_of(labels[row]), Uses{row}).first->second;
    ++count;
    if (labels[first_row] != labels[row]) {
      fail(table.where(row), " has the label ", excerpt(labels[row]), ", but line ", table.line(first_row),
           " has ", excerpt(labels[first_row]), "; spell them alike, or give them clearly different names");
    }
  }

  std::vector<std::string> classes;
  std::vector<int64_t> lone_rows;
  for (const auto& [likeness, use] : uses) {
    classes.push_back(labels[use.first_row]);
    if (use.count == 1) lone_rows.push_back(use.first_row);
  }
  // A typing mistake or a row of totals makes a class of its own.
  if (!lone_rows.empty() && lone_rows.size() < classes.size()) {
    const int64_t row = std::ranges::min(lone_rows);
    notes.push_back(concat(table.where(row), " is the only one with the label ", excerpt(labels[row]),
                           lone_rows.size() > 1 ? concat("; ", lone_rows.size(), " labels occur once") : ""));
  }

  std::ranges::sort(classes);
  if (std::ranges::all_of(classes, [](const std::string& name) { return number_in(name).has_value(); })) {
    std::ranges::sort(classes, {}, [](const std::string& name) { return *number_in(name); });
  }
  return classes;
}

}  // namespace

void number_labels(const io::Table& table, int64_t column, io::LabelledText& text) {
  std::vector<std::string> labels;
  for (int64_t row = 0; row < table.rows(); ++row) {
    labels.push_back(spelling_of(table.at(row, column)));
    check_label(labels.back(), table, row);
  }
  if (text.classes.empty()) {
    check_gaps_in_numbers(labels, table);
    text.classes = find_classes(labels, table, text.notes);
  }

  std::map<std::string, int32_t> numbers;
  for (const std::string& name : text.classes) {
    if (!numbers.emplace(spelling_of(name), static_cast<int32_t>(numbers.size())).second) {
      fail("load_labelled_text: the classes have ", excerpt(name), " twice; list each once");
    }
  }
  for (int64_t row = 0; row < table.rows(); ++row) {
    const auto found = numbers.find(labels[row]);
    if (found == numbers.end()) {
      fail(table.where(row), " has the label ", excerpt(labels[row]), ", but the classes are ",
           list_of(text.classes), "; label it as the training file would, or remove it");
    }
    text.labels.push_back(found->second);
  }
}

}  // namespace weft::detail
