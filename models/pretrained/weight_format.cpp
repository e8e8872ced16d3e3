#include <weft/models/pretrained/weight_format.h>

#include <algorithm>
#include <optional>

namespace weft::detail {
namespace {

struct Match {
  std::string_view number;  // what the pattern's * stood for
  std::string_view rest;    // empty, or from a dot on
};

/// Whether `text` is `pattern` or lies under it.
std::optional<Match> match(std::string_view pattern, std::string_view text) {
  Match found;
  if (const size_t star = pattern.find('*'); star != std::string_view::npos) {
    if (!text.starts_with(pattern.substr(0, star))) return std::nullopt;
    found.number = text.substr(star, text.find('.', star) - star);
    text.remove_prefix(star + found.number.size());
    pattern.remove_prefix(star + 1);
  }
  if (!text.starts_with(pattern)) return std::nullopt;
  found.rest = text.substr(pattern.size());
  if (!found.rest.empty() && !found.rest.starts_with('.')) return std::nullopt;
  return found;
}

}  // namespace

std::vector<Leaf> weights_of(TreeRef model) {
  std::vector<Leaf> leaves = leaves_of(model);
  std::erase_if(leaves, [](const Leaf& leaf) { return leaf.is_chosen_by(of<RngState> || of<Cache>); });
  return leaves;
}

std::vector<WeightName> WeightFormat::names_of(const Leaf& leaf) const {
  std::vector<WeightName> fitting;
  for (const WeightName& rule : names) {
    for (const auto& [path, variable] : leaf.sites) {
      const std::optional<Match> found = match(rule.path, path);
      if (!found) continue;
      std::string name = rule.name;
      if (const size_t star = name.find('*'); star != std::string::npos) name.replace(star, 1, found->number);
      fitting.push_back({path, name.append(found->rest), rule.layout});
    }
  }
  if (fitting.empty() && leaf.is_chosen_by(of<Param>))
    fail("the format has no name for \"", leaf.path(), '"');
  return fitting;
}

std::string WeightFormat::canonical(std::string_view name) const {
  if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  const std::string_view owner = name.substr(0, name.rfind('.'));
  if (name.ends_with(".gamma")) return concat(owner, ".weight");
  if (name.ends_with(".beta")) return concat(owner, ".bias");
  return std::string(name);
}

bool WeightFormat::ignores(std::string_view name) const {
  const std::string bare = canonical(name);
  return std::ranges::any_of(ignored,
                             [&](const std::string& pattern) { return match(pattern, bare).has_value(); });
}

WeightFormat WeightFormat::inside(std::string_view field) const {
  WeightFormat outer{.prefix = prefix, .ignored = ignored};
  for (const auto& [path, name, layout] : names) {
    outer.names.push_back({concat(field, '.', path), prefix + name, layout});
  }
  return outer;
}

}  // namespace weft::detail
