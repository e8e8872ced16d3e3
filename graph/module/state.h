#pragma once

#include <weft/graph/module/tree.h>

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// Tensors by path, in the order that they were added: weights, gradients, or the contents of a file.
///
/// A tied variable is one entry, listed under its first path and found under any of them.
class State {
 public:
  struct Entry {
    std::string path;
    Tensor value;
  };

  State() = default;
  State(std::initializer_list<Entry> entries);

  /// Throws if there is no such path, naming the nearest.
  const Tensor& at(std::string_view path) const;
  /// Null if there is no such path.
  const Tensor* find(std::string_view path) const;
  bool contains(std::string_view path) const { return find(path) != nullptr; }

  /// Adds an entry, or replaces the value at `path`.
  void set(std::string_view path, Tensor value);
  /// Makes `alias` another path of the entry at `path`.
  void add_alias(std::string_view alias, std::string_view path);

  /// The number of entries; aliases do not count.
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  /// Iterates over `Entry`s: `for (const auto& [path, value] : state)`.
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  friend struct detail::ModuleAccess;
  using WeftSelfReflecting = State;
  void weft_walk(detail::Visitor& visitor, const detail::Path& path) const;
  State weft_rebuild(detail::Rebuilder& rebuilder) const;

  size_t position_of(std::string_view path) const;

  std::vector<Entry> entries_;
  std::map<std::string, size_t, std::less<>> positions_;  // aliases too
};

}  // namespace weft
