#include <weft/core/ops/arithmetic.h>
#include <weft/optim/detail/layout.h>
#include <weft/optim/detail/rank_layout.h>

#include <algorithm>
#include <atomic>
#include <map>

namespace weft::detail {
namespace {

std::atomic<int64_t> last_layout_id = 0;

/// A mask may choose only frozen parameters, so that one chain serves for fine-tuning too. One that chooses
/// nothing at all is a typing mistake.
void require_masks_choose(std::span<const Link> links, TreeRef model) {
  if (std::ranges::all_of(links, [](const Link& link) { return link.masks.empty(); })) return;
  const std::vector<Leaf> leaves = leaves_of(model);
  for (const Link& link : links) {
    for (const Filter& mask : link.masks) {
      if (std::ranges::any_of(leaves, [&](const Leaf& leaf) { return leaf.is_chosen_by(mask); })) continue;
      std::vector<std::string> paths(leaves.size());
      std::ranges::transform(leaves, paths.begin(), &Leaf::path);
      fail("Optimizer: the filter ", mask, " of ", link.name, " chooses nothing; the model has ",
           list_paths(paths));
    }
  }
}

class LayoutBuilder {
 public:
  LayoutBuilder(std::span<const Link> links, const distributed::Group& ranks)
      : links_(links), ranks_(ranks) {}

  void add_parameter(const Leaf& leaf, int owner) {
    const Tensor param = widened(leaf.value());
    OptimizerLayout::Parameter parameter{leaf.path(), type_of(leaf.stored()), owner};
    for (size_t link = 0; link < links_.size(); ++link) {
      const TensorRule* rule = links_[link].tensor_rule();
      if (rule == nullptr || !links_[link].applies_to(leaf)) continue;
      const bool is_sharded = links_[link].is_sharded && ranks_.size() > 1;
      const bool is_here = !is_sharded || owner == ranks_.rank();
      const State values = is_here ? rule->init(param) : abstract_slots(*rule, leaf);
      const std::vector<std::string> paths = name_slots(link, leaf.path(), values);
      parameter.stages.push_back(
          {link, add_slots(link, paths, is_here ? values : State()), is_sharded && !values.empty()});
      if (!is_sharded) continue;
      for (size_t i = 0; const auto& [name, value] : values)
        result_.layout.sharded_slots.push_back({paths[i++], type_of(value), owner});
    }
    result_.layout.parameters.push_back(std::move(parameter));
  }

  void add_tree_stage(size_t link, std::span<const Leaf> trained) {
    if (links_[link].averaging && ranks_.size() == 1) return;
    std::vector<size_t> chosen;
    State params;
    for (size_t i = 0; i < trained.size(); ++i) {
      if (!links_[link].applies_to(trained[i])) continue;
      chosen.push_back(i);
      params.set(trained[i].path(), widened(trained[i].value()));
    }
    if (chosen.empty()) return;
    auto [values, structure] = links_[link].tree_rule()->init(params);
    const bool is_averaged =
        std::ranges::all_of(chosen, [&](size_t i) { return is_averaged_before(links_, link, trained[i]); });
    result_.layout.tree_stages.push_back({link, std::move(chosen),
                                          add_slots(link, name_slots(link, "", values), values),
                                          std::move(structure), is_averaged});
  }

  NewLayout finish() {
    result_.layout.id = ++last_layout_id;
    result_.layout.ranks = ranks_;
    return std::move(result_);
  }

 private:
  /// A path holds the link's name and not its position, so that it survives changes to the rest of the chain.
  std::vector<std::string> name_slots(size_t link, const std::string& parameter, const State& values) {
    if (values.empty()) return {};
    const std::string& name = links_[link].name;
    const std::string prefix =
        concat("slots.", numbered(name, ++uses_[{name, parameter}]), parameter.empty() ? "" : ".", parameter);
    std::vector<std::string> paths;
    for (const auto& [slot, value] : values) paths.push_back(concat(prefix, slot.empty() ? "" : ".", slot));
    return paths;
  }

  OptimizerLayout::SlotRange add_slots(size_t link, std::span<const std::string> paths, const State& values) {
    const OptimizerLayout::SlotRange range{result_.slot_values.size(), values.size()};
    for (size_t i = 0; const auto& [slot, value] : values) {
      result_.layout.slots.push_back({link, slot, paths[i++]});
      result_.slot_values.push_back(value);
    }
    return range;
  }

  std::span<const Link> links_;
  distributed::Group ranks_;
  std::map<std::pair<std::string, std::string>, int> uses_;  // of a name, for a parameter
  NewLayout result_;
};

}  // namespace

NewLayout lay_out(std::span<const Link> links, TreeRef model, std::span<const Leaf> trained) {
  require_masks_choose(links, model);
  const distributed::Group ranks = checked_ranks(links, trained);
  const std::vector<int> owners = choose_owners(links, trained, ranks.size());
  LayoutBuilder builder(links, ranks);
  for (size_t i = 0; const Leaf& leaf : trained) {
    const auto is_rule = [](const Link& link) { return !link.averaging; };
    const auto is_its_rule = [&](const Link& link) { return is_rule(link) && link.applies_to(leaf); };
    if (std::ranges::any_of(links, is_rule) && std::ranges::none_of(links, is_its_rule)) {
      fail("Optimizer: no rule applies to \"", leaf.path(),
           "\", so its gradient would be added to it as it is; use partition, or freeze it with the "
           "Optimizer's filter");
    }
    builder.add_parameter(leaf, owners[i++]);
  }
  for (size_t link = 0; link < links.size(); ++link) {
    if (links[link].tree_rule() != nullptr) builder.add_tree_stage(link, trained);
  }
  return builder.finish();
}

Tensor widened(const Tensor& x) { return cast(x, widen_half(x.dtype())); }

}  // namespace weft::detail
