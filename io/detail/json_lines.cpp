#include <weft/io/detail/table_parts.h>
#include <weft/io/detail/text_encoding.h>
#include <weft/io/json/parse.h>

#include <map>
#include <set>

namespace weft::detail {
namespace {

constexpr std::string_view kSpace = " \t\n";
constexpr std::string_view kAdvice = "; JSON Lines has one whole object on each line";

struct Member {
  std::string key, text;
};

std::string text_of(const Json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

/// The members of the object on a line, in the order that they have there.
std::vector<Member> parse_members(std::string_view text, int64_t line) {
  std::vector<Member> members;
  std::set<std::string> seen;
  const auto take_member = [&](std::span<const OpenJson> around, const Json& value) {
    if (around.size() != 1 || !around[0].value.is_object()) return false;
    const std::string& key = around[0].key;
    if (!seen.insert(key).second)
      fail("line ", line, " has the key ", excerpt(key), " twice; keep one of them");
    members.push_back({key, text_of(value)});
    return true;
  };
  Json rest;
  try {
    rest = parse_json(text, concat("line ", line), take_member);
  } catch (const InvalidJson& error) {
    fail(error.what(), ", in ", excerpt(text), kAdvice);
  }
  if (!rest.is_object()) fail("line ", line, " holds a JSON ", rest.type_name(), kAdvice);
  return members;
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

    TableRow row{.line = line};
    for (auto& [key, cell] : parse_members(content, line)) {
      const auto [entry, is_new] = columns.emplace(key, columns.size());
      if (is_new) table.names.push_back(key);
      row.cells.resize(std::max(row.cells.size(), entry->second + 1));
      row.cells[entry->second] = std::move(cell);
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
