#include <weft/graph/module/filter.h>
#include <weft/graph/module/leaves.h>

#include <boost/core/demangle.hpp>

#include <algorithm>
#include <functional>
#include <vector>

namespace weft {

struct detail::FilterNode {
  std::function<bool(const Leaf&)> test;
  std::string text;
};

using detail::Leaf;

namespace {

template <class Test>
Filter make_filter(std::string text, Test test) {
  return Filter(
      std::make_shared<const detail::FilterNode>(detail::FilterNode{std::move(test), std::move(text)}));
}

std::vector<std::string_view> segments_of(std::string_view path) {
  std::vector<std::string_view> segments;
  for (size_t start = 0; !path.empty() && start <= path.size(); start += segments.back().size() + 1) {
    segments.push_back(path.substr(start, path.find('.', start) - start));
  }
  return segments;
}

/// Glob matching over any sequence, where `wildcard` stands for any run of items. On a mismatch only the
/// latest wildcard needs to take one more, so the time is at most the product of the lengths.
template <class Sequence, class Item, class Equal>
bool fits(const Sequence& pattern, const Sequence& items, const Item& wildcard, const Equal& equal) {
  size_t next = 0;
  size_t resume_pattern = 0;
  size_t resume_item = 0;
  for (size_t item = 0; item < items.size();) {
    if (next < pattern.size() && pattern[next] == wildcard) {
      resume_pattern = ++next;
      resume_item = item;
    } else if (next < pattern.size() && equal(pattern[next], items[item])) {
      ++next;
      ++item;
    } else if (resume_pattern > 0) {
      next = resume_pattern;
      item = ++resume_item;
    } else {
      return false;
    }
  }
  while (next < pattern.size() && pattern[next] == wildcard) ++next;
  return next == pattern.size();
}

bool path_fits(std::string_view pattern, std::string_view path) {
  const auto segment_fits = [](std::string_view glob, std::string_view segment) {
    return fits(glob, segment, '*', std::equal_to<>());
  };
  return fits(segments_of(pattern), segments_of(path), std::string_view("**"), segment_fits);
}

}  // namespace

bool Leaf::is_chosen_by(const Filter& filter) const {
  return filter.node_ ? filter.node_->test(*this) : std::ranges::any_of(sites, filter.test_, &Site::variable);
}

std::string to_string(const Filter& filter) {
  if (filter.node_) return filter.node_->text;
  if (filter.kind_ == nullptr) return "everything";
  const std::string kind = boost::core::demangle(filter.kind_->name());
  return "of<" + kind.substr(kind.rfind(':') + 1) + ">";
}

Filter operator&&(const Filter& a, const Filter& b) {
  return make_filter(detail::concat('(', a, " && ", b, ')'),
                     [a, b](const Leaf& leaf) { return leaf.is_chosen_by(a) && leaf.is_chosen_by(b); });
}

Filter operator||(const Filter& a, const Filter& b) {
  return make_filter(detail::concat('(', a, " || ", b, ')'),
                     [a, b](const Leaf& leaf) { return leaf.is_chosen_by(a) || leaf.is_chosen_by(b); });
}

Filter operator!(const Filter& filter) {
  return make_filter(detail::concat('!', filter),
                     [filter](const Leaf& leaf) { return !leaf.is_chosen_by(filter); });
}

Filter path(std::string pattern) {
  std::string text = detail::concat("path(\"", pattern, "\")");
  return make_filter(std::move(text), [glob = std::move(pattern)](const Leaf& leaf) {
    return std::ranges::any_of(leaf.sites,
                               [&](const Leaf::Site& site) { return path_fits(glob, site.path); });
  });
}

}  // namespace weft
