#include <weft/graph/module/state.h>

#include <algorithm>
#include <numeric>

namespace weft {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

State::State(std::initializer_list<Entry> entries) {
  for (const auto& [path, value] : entries) set(path, value);
}

size_t State::position_of(std::string_view path) const {
  if (const auto found = positions_.find(path); found != positions_.end()) return found->second;
  if (empty()) fail("State: there is no \"", path, "\", or anything else: this state is empty");
  const auto nearest = std::ranges::min_element(
      positions_, {}, [&](const auto& known) { return edit_distance(path, known.first); });
  fail("State: there is no \"", path, "\" among ", size(), " entries; the nearest is \"", nearest->first,
       "\"");
}

const Tensor& State::at(std::string_view path) const { return entries_[position_of(path)].value; }

const Tensor* State::find(std::string_view path) const {
  const auto found = positions_.find(path);
  return found != positions_.end() ? &entries_[found->second].value : nullptr;
}

void State::set(std::string_view path, Tensor value) {
  if (!value.defined()) fail("State: the tensor for \"", path, "\" is undefined; give it a value");
  const auto [position, is_new] = positions_.try_emplace(std::string(path), entries_.size());
  if (is_new) entries_.push_back({.path = position->first});
  entries_[position->second].value = std::move(value);
}

void State::add_alias(std::string_view alias, std::string_view path) {
  if (!positions_.try_emplace(std::string(alias), position_of(path)).second) {
    fail("State: cannot make \"", alias, "\" an alias of \"", path, "\": it is already in use");
  }
}

void State::weft_walk(detail::Visitor& visitor, const detail::Path& path) const {
  visitor.integer("number of paths", std::ssize(positions_), path);
  for (const auto& [name, position] : positions_) {
    visitor.text(name, path);
    visitor.integer("position", static_cast<int64_t>(position), detail::Path(path, name));
  }
  for (const Entry& entry : entries_) visitor.tensor(entry.value, detail::Path(path, entry.path));
}

State State::weft_rebuild(detail::Rebuilder& rebuilder) const {
  State copy = *this;
  for (size_t i = 0; i < entries_.size(); ++i) copy.entries_[i].value = rebuilder.tensor(entries_[i].value);
  return copy;
}

}  // namespace weft
