#include <weft/io/table_parts.h>
#include <weft/io/text_encoding.h>

#include <nlohmann/json.hpp>

#include <map>
#include <set>

namespace weft::detail {
namespace {

using nlohmann::json;

constexpr std::string_view kSpace = " \t\n";
constexpr std::string_view kAdvice = "; JSON Lines has one whole object on each line";

/// The object on a line, with its `keys` in the order that they have there.
json parse_object(std::string_view text, int64_t line, std::vector<std::string>& keys) {
  constexpr int kDeepest = 64;
  std::set<std::string> seen;
  const auto watch = [&](int depth, json::parse_event_t event, const json& value) {
    if (depth > kDeepest) fail("line ", line, " nests values more than ", kDeepest, " deep; flatten them");
    if (depth == 1 && event == json::parse_event_t::key) {
      keys.push_back(value.get<std::string>());
      if (!seen.insert(keys.back()).second) {
        fail("line ", line, " has the key ", excerpt(keys.back()), " twice; keep one of them");
      }
    }
    return true;
  };
  try {
    json object = json::parse(text, watch);
    if (object.is_object()) return object;
    fail("line ", line, " holds a JSON ", object.type_name(), kAdvice);
  } catch (const json::parse_error& error) {
    fail("line ", line, " (", excerpt(text), ") is not valid JSON at byte ", error.byte, kAdvice);
  } catch (const json::out_of_range&) {
    fail("line ", line, " holds a number that is too large; put it in quotes");
  }
}

std::string text_of(const json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

/// Removes `mark` from the front of `text`, with the space before it, if it is there.
bool take(std::string_view& text, char mark) {
  const size_t start = text.find_first_not_of(kSpace);
  if (start == std::string_view::npos || text[start] != mark) return false;
  text.remove_prefix(start + 1);
  return true;
}

}  // namespace

bool looks_like_json(std::string_view text) {
  take(text, '[');
  return take(text, '{') && take(text, '"');
}

TableParts read_json_lines(std::string_view text) {
  if (std::string_view start = text; take(start, '[')) {
    fail("it is one JSON array", kAdvice, ", which `jq -c '.[]'` writes");
  }
  // A row has room for the keys of the rows above it, so ever new keys would take memory without bound.
  int64_t cells_left = (1 << 20) + std::ssize(text);

  TableParts table;
  std::map<std::string, size_t> columns;
  for (int64_t line = 1; !text.empty(); ++line) {
    const std::string_view content = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(content.size() + 1, text.size()));
    if (trimmed(content).empty()) continue;

    std::vector<std::string> keys;
    const json object = parse_object(content, line, keys);
    io::Table::Row row{.line = line};
    for (const std::string& key : keys) {
      const auto [entry, is_new] = columns.emplace(key, columns.size());
      if (is_new) table.names.push_back(key);
      row.cells.resize(std::max(row.cells.size(), entry->second + 1));
      row.cells[entry->second] = text_of(object.at(key));
    }
    cells_left -= std::ssize(row.cells);
    if (cells_left < 0) {
      fail("by line ", line, " it has ", columns.size(), " different keys; give every line the same keys");
    }
    table.rows.push_back(std::move(row));
  }
  table.columns = std::ssize(table.names);
  return table;
}

}  // namespace weft::detail
