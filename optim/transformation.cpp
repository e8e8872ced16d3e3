#include <weft/optim/transformation.h>

#include <map>

namespace weft::optim {
namespace {

using detail::Link;

/// Is given what no group of a partition chose.
struct Ungrouped {
  static State init(const State& params) {
    fail("partition: no group chooses \"", params.begin()->path,
         "\"; end with a group for `everything`, or freeze it with the Optimizer's filter");
  }
  static State update(const State& grads, State& /*slots*/, const TreeStep& /*step*/) { return grads; }
};

std::vector<Link> masked_links(std::string_view who, const Filter& filter,
                               const Transformation& transformation) {
  std::vector<Link> links = detail::links_of(transformation);
  for (Link& link : links) {
    if (link.tree_rule() != nullptr && link.tree_rule()->is_gate()) {
      fail(who, ": ", link.name, " decides for the whole model whether there is an update; chain it before ",
           who);
    }
    link.masks.push_back(filter);
  }
  return links;
}

}  // namespace

Transformation::Transformation(std::vector<Link> links) : links_(std::move(links)) {
  std::map<std::string, int> uses;
  for (const Link& link : links_) {
    const std::string name = link.group + link.name;
    labels_.push_back(
        {.segment = detail::numbered(name, ++uses[name]),
         .selection = detail::concat(detail::join(link.masks), '-', detail::join(link.exclusions))});
  }
}

void Transformation::weft_walk(detail::Visitor& visitor, const detail::Path& path) const {
  visitor.integer("length", std::ssize(links_), path);
  for (size_t i = 0; i < links_.size(); ++i) {
    const detail::Path link_path(path, labels_[i].segment);
    visitor.text(labels_[i].segment, link_path);
    visitor.text(labels_[i].selection, link_path);
    links_[i].rule->walk(visitor, link_path);
  }
}

Transformation Transformation::weft_rebuild(detail::Rebuilder& rebuilder) const {
  Transformation copy = *this;
  for (Link& link : copy.links_) link.rule = link.rule->rebuild(rebuilder);
  return copy;
}

Transformation chain(const std::vector<Transformation>& parts) {
  std::vector<Link> links;
  for (const Transformation& part : parts) {
    const std::vector<Link>& added = detail::links_of(part);
    links.insert(links.end(), added.begin(), added.end());
  }
  return detail::chain_of(std::move(links));
}

Transformation masked(const Filter& filter, const Transformation& transformation) {
  return detail::chain_of(masked_links("masked", filter, transformation));
}

Transformation partition(const std::vector<ParamGroup>& groups) {
  std::vector<Link> links = detail::links_of(whole_tree(Ungrouped{}));
  std::vector<Filter> taken;
  for (const auto& [filter, transformation, name] : groups) {
    for (Link& link : masked_links("partition", filter, transformation)) {
      link.exclusions.insert(link.exclusions.end(), taken.begin(), taken.end());
      if (!name.empty()) link.group = detail::concat(name, '.', link.group);
      links.push_back(std::move(link));
    }
    taken.push_back(filter);
  }
  links.front().exclusions = std::move(taken);
  return detail::chain_of(std::move(links));
}

}  // namespace weft::optim

namespace weft::detail {

const std::vector<Link>& links_of(const optim::Transformation& transformation) {
  return transformation.links_;
}

optim::Transformation chain_of(std::vector<Link> links) { return optim::Transformation(std::move(links)); }

}  // namespace weft::detail
