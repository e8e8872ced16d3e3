#include <weft/graph/inspect/summary.h>
#include <weft/graph/inspect/table.h>
#include <weft/graph/module/leaves.h>

#include <algorithm>
#include <ostream>

namespace weft {

using namespace detail;

namespace {

std::string kind_of(const Leaf& leaf) {
  const Variable* variable = leaf.variable();
  return name_of(variable != nullptr ? typeid(*variable) : typeid(Tensor));
}

/// One row per kind, in order of first appearance.
std::vector<Summary::Row> totals_by_kind(const Summary& summary) {
  std::vector<Summary::Row> totals;
  for (const Summary::Row& row : summary.rows) {
    auto total = std::ranges::find(totals, row.kind, &Summary::Row::kind);
    if (total == totals.end()) total = totals.insert(total, {.kind = row.kind});
    total->elements += row.elements;
    total->bytes += row.bytes;
  }
  return totals;
}

}  // namespace

Summary detail::summarize(TreeRef tree, const Filter& filter) {
  Summary summary;
  for (const Leaf& leaf : leaves_of(tree)) {
    if (!leaf.is_chosen_by(filter)) continue;
    const Tensor& value = leaf.stored();
    Summary::Row row{.path = leaf.path(),
                     .kind = kind_of(leaf),
                     .shape = value.shape(),
                     .dtype = value.dtype(),
                     .elements = value.size(),
                     .bytes = value.bytes()};
    for (const Leaf::Site& site : std::span(leaf.sites).subspan(1)) row.aliases.push_back(site.path);
    summary.elements += row.elements;
    summary.bytes += row.bytes;
    summary.rows.push_back(std::move(row));
  }
  return summary;
}

std::string to_string(const Summary& summary) {
  constexpr auto kRight = Table::Align::right;
  Table table({{"path"}, {"kind"}, {"dtype"}, {"shape"}, {"elements", kRight}, {"bytes", kRight}});
  for (const Summary::Row& row : summary.rows) {
    table.add_row({row.path, row.kind, concat(row.dtype), concat(row.shape), count_text(row.elements),
                   bytes_text(row.bytes)});
    for (const std::string& alias : row.aliases) table.add_row({concat("  = ", alias)});
  }
  table.add_rule();
  if (const auto totals = totals_by_kind(summary); totals.size() > 1) {
    for (const Summary::Row& total : totals)
      table.add_row({"", total.kind, "", "", count_text(total.elements), bytes_text(total.bytes)});
  }
  table.add_row({"total", "", "", "", count_text(summary.elements), bytes_text(summary.bytes)});
  return to_string(table);
}

std::ostream& operator<<(std::ostream& stream, const Summary& summary) {
  return stream << to_string(summary);
}

}  // namespace weft
