#pragma once

#include <weft/graph/module/variable.h>

#include <concepts>
#include <memory>
#include <string>
#include <typeinfo>

namespace weft {
namespace detail {
struct FilterNode;
struct Leaf;
using KindTest = bool (*)(const Variable* variable);  // null stands for a plain tensor field
}  // namespace detail

/// Chooses leaves of a model: `of<Param> && !path("**.bias")`. A tied variable is one leaf with several
/// paths: `path(p)` chooses it if any of them fits, and `!path(p)` if none does.
///
/// `&&`, `||` and `!` combine filters, as do `&`, `|` and `~`.
class Filter {
 public:
  // For the library: users start from `of`, `path` and `everything`.
  constexpr Filter(detail::KindTest test, const std::type_info* kind) : test_(test), kind_(kind) {}
  explicit Filter(std::shared_ptr<const detail::FilterNode> node) : node_(std::move(node)) {}

  /// The filter as it would be written.
  friend std::string to_string(const Filter& filter);

 private:
  friend struct detail::Leaf;

  // Tests of kind need no node, so `of<Kind>` and `everything` are ready before any code runs.
  detail::KindTest test_ = nullptr;
  const std::type_info* kind_ = nullptr;
  std::shared_ptr<const detail::FilterNode> node_;
};

Filter operator&&(const Filter& a, const Filter& b);
Filter operator||(const Filter& a, const Filter& b);
Filter operator!(const Filter& filter);
inline Filter operator&(const Filter& a, const Filter& b) { return a && b; }
inline Filter operator|(const Filter& a, const Filter& b) { return a || b; }
inline Filter operator~(const Filter& filter) { return !filter; }

/// Chooses leaves whose whole path fits `pattern`. `*` stands for any text within one segment, and `**` for
/// any number of segments, even none: "**.bias", "blocks.*.attention.**".
Filter path(std::string pattern);

namespace detail {
template <class Kind>
bool is_of_kind(const Variable* variable) {
  if constexpr (std::same_as<Kind, Tensor>) {
    return variable == nullptr;
  } else {
    return dynamic_cast<const Kind*>(variable) != nullptr;
  }
}
inline bool is_anything(const Variable* /*variable*/) { return true; }
}  // namespace detail

/// Chooses variables of `Kind` or of a kind derived from it. `of<Tensor>` chooses plain tensor fields.
template <class Kind>
  requires std::derived_from<Kind, Variable> || std::same_as<Kind, Tensor>
inline constinit const Filter of{detail::is_of_kind<Kind>, &typeid(Kind)};

/// Chooses every leaf.
inline constinit const Filter everything{detail::is_anything, nullptr};

}  // namespace weft
